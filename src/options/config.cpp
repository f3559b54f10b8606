#include "options/config.h"

#include "base/fail.h"
#include "base/os/user_path.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "octavo/options.h"
#include "options/keys.h"
#include "options/properties.h"

namespace octavo {

options::Values options::flatten_config(const formats::Json& config, std::string_view source) {
  if (!config.is_object()) fail(ErrorKind::invalid_argument, "{} must hold a JSON object of options", source);
  Values values;
  const auto add = [&](const std::string& key, const formats::Json& value) {
    if (value.is_structured())
      fail(ErrorKind::invalid_argument, "{}: {} must be a number or a string", source, base::printable(key));
    if (value.is_null() && is_cache_folder_key(key)) values[key] = "none";
    if (!value.is_null()) values[key] = value.is_string() ? value.get<std::string>() : value.dump();
  };
  for (const auto& item : config.items()) {
    if (!item.value().is_object()) {
      add(item.key(), item.value());
      continue;
    }
    if (base::ascii_upper(item.key()).ends_with("_CONFIG")) values[item.key()] = kPropertyMap;
    for (const auto& inner : item.value().items()) add(item.key() + "." + inner.key(), inner.value());
  }
  return values;
}

Options Options::from_file(const std::filesystem::path& path) {
  Options result;
  // With its aliases resolved, a key that the caller sets afterwards replaces the file's in any spelling.
  result.values = options::resolve_aliases(
      options::flatten_config(formats::read_json_file(base::expand_path(path)), path.string()));
  return result;
}

}  // namespace octavo
