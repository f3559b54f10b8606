#include "server/api/picture_parts.h"

#include <fmt/core.h>

#include "base/base64.h"
#include "octavo/error.h"

namespace octavo::server::api {

Picture read_picture(const Field& data) {
  const std::string_view text = data.string();
  std::optional<std::string> bytes = base::from_base64(base::base64_of_data_url(text).value_or(text));
  if (!bytes)
    data.refuse(
        "must be a picture in base64, or a data URL with that; the server fetches no URL and reads no file");
  try {
    return Picture::from_bytes(std::move(*bytes));
  } catch (const Error& error) {
    data.refuse(fmt::format("cannot be read: {}", error.what()));
  }
}

Field picture_data_of(const Field& part) {
  if (part["type"].is("image") && part["source"].is_object()) {
    const Field source = part["source"];
    source.accept_unused({"type", "media_type"});
    return source[source["url"] ? "url" : "data"];
  }
  const Field url = part["image_url"];
  return url.is_object() ? url["url"] : url;
}

}  // namespace octavo::server::api
