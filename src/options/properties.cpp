#include "options/properties.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "options/paths.h"

namespace octavo::options {
namespace {

bool is_property_name(std::string_view name) {
  return !name.empty() && name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == name.npos;
}

bool is_property_map_key(std::string_view key) {
  return std::ranges::any_of(kStages, [&](Stage stage) { return key == property_map_key(stage); });
}

std::string in_openvino_spelling(const std::string& value) {
  if (value == "true") return "YES";
  if (value == "false") return "NO";
  return value;
}

// The properties whose keys are `prefix` and their name.
Properties properties_under(const Values& values, const std::string& prefix) {
  Properties properties;
  for (const auto& [key, value] : values) {
    if (!key.starts_with(prefix) || is_property_map_key(key)) continue;
    const std::string name = key.substr(prefix.size());
    if (!is_property_name(name)) continue;
    // OpenVINO would take any text for a folder's name.
    properties[name] =
        name.ends_with("CACHE_DIR") ? folder_to_write(key, value).string() : in_openvino_spelling(value);
  }
  return properties;
}

}  // namespace

std::string property_map_key(Stage stage) { return base::ascii_upper(name_of(stage)) + "_CONFIG"; }

bool is_property_key(std::string_view key) {
  const std::size_t dot = key.find('.');
  if (dot == key.npos) return is_property_name(key);
  const std::string_view group = key.substr(0, dot);
  const bool is_stage = std::ranges::any_of(kStages, [&](Stage stage) { return group == name_of(stage); });
  return (is_stage || is_property_map_key(group)) && is_property_name(key.substr(dot + 1));
}

std::optional<Properties> replacing_properties(const Values& values, Stage stage) {
  const std::string key = property_map_key(stage);
  const auto marker = values.find(key);
  if (marker != values.end() && marker->second != kPropertyMap) {
    fail(ErrorKind::invalid_argument, "{} is '{}', but must be a JSON object of properties", key,
         base::printable(marker->second));
  }
  Properties properties = properties_under(values, key + ".");
  if (marker == values.end() && properties.empty()) return std::nullopt;
  return properties;
}

Properties added_properties(const Values& values, Stage stage) {
  Properties properties = properties_under(values, fmt::format("{}.", name_of(stage)));
  properties.merge(properties_under(values, ""));  // A merge keeps the entries that are there.
  return properties;
}

}  // namespace octavo::options
