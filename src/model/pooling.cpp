#include "model/pooling.h"

#include <vector>

#include "base/fail.h"
#include "base/text_file.h"
#include "formats/fields.h"

namespace octavo::model {
namespace {

using Kind = Pooling::Kind;

// Older files have a flag for each mode, and newer ones name it.
Kind read_kind(const std::filesystem::path& file) {
  struct Mode {
    const char *name, *flag;
    Kind kind;
  };
  const formats::Json json = formats::read_json_file(file);
  const formats::Fields config(json, file.string());
  std::vector<Kind> kinds;
  for (const Mode& mode : {Mode{"lasttoken", "pooling_mode_lasttoken", Kind::last},
                           {"mean", "pooling_mode_mean_tokens", Kind::mean},
                           {"weightedmean", "pooling_mode_weightedmean_tokens", Kind::weighted_mean},
                           {"max", "pooling_mode_max_tokens", Kind::max},
                           {"cls", "pooling_mode_cls_token", Kind::first},
                           {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", Kind::none}}) {
    if (config.boolean(mode.flag) == true || config.string("pooling_mode") == mode.name)
      kinds.push_back(mode.kind);
  }
  if (kinds.size() != 1 || kinds.front() == Kind::none)
    fail(ErrorKind::bad_file, "{} must ask for one of lasttoken, mean, weightedmean, max and cls",
         file.string());
  return kinds.front();
}

Pooling read_modules(const std::filesystem::path& folder) {
  Pooling pooling{.normalises = false};
  const formats::Json modules = formats::read_optional_json_file(folder / "modules.json");
  if (std::error_code error; modules.is_null() && exists(folder / "1_Pooling/config.json", error))
    return {.kind = read_kind(folder / "1_Pooling/config.json")};
  for (const formats::Json& entry : modules) {
    const formats::Fields module(entry, "modules.json");
    const std::string type = module.string("type").value_or("");
    if (type.ends_with(".Pooling")) {
      const std::filesystem::path name = module.string("path").value_or("");
      pooling.kind = read_kind(folder / name.filename() / "config.json");
    } else if (type.ends_with(".Normalize")) {
      pooling.normalises = true;
    } else if (!type.ends_with(".Transformer")) {
      fail(ErrorKind::bad_file, "its module {} is not supported", base::printable(type));
    }
  }
  return pooling;
}

}  // namespace

Pooling read_pooling(const std::filesystem::path& folder) {
  try {
    return read_modules(folder);
  } catch (const Error& error) {
    return {.obstacle = error.what()};  // The model can still generate text.
  }
}

Pooling gguf_pooling(std::int64_t type) {
  constexpr std::array kKinds{Kind::none, Kind::mean, Kind::first, Kind::last};
  if (type >= 0 && type < std::ssize(kKinds)) return {.kind = kKinds[type]};
  return {.obstacle = fmt::format("its pooling type {} is not supported", type)};
}

}  // namespace octavo::model
