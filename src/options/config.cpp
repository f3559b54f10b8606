#include "options/config.h"

#include "base/fail.h"
#include "base/os/user_path.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "octavo/options.h"
#include "options/device_sections.h"
#include "options/keys.h"
#include "options/properties.h"

namespace octavo {
namespace {

// Adds one member of a config, or of a device's section in it. Each key starts with `prefix`.
void add_member(options::Values& values, const std::string& prefix, const std::string& name,
                const formats::Json& member, std::string_view source) {
  const auto add = [&](const std::string& key, const formats::Json& value) {
    if (value.is_structured())
      fail(ErrorKind::invalid_argument, "{}: {} must be a number or a string", source,
           base::printable(prefix + key));
    if (value.is_null() && options::is_cache_folder_key(key)) values[prefix + key] = "none";
    if (!value.is_null()) values[prefix + key] = value.is_string() ? value.get<std::string>() : value.dump();
  };
  if (!member.is_object()) return add(name, member);
  if (base::ascii_upper(name).ends_with("_CONFIG")) values[prefix + name] = options::kPropertyMap;
  for (const auto& inner : member.items()) add(name + "." + inner.key(), inner.value());
}

void add_section(options::Values& values, const std::string& device, const formats::Json& section,
                 std::string_view source) {
  if (!options::is_device_name(device) || !section.is_object()) {
    fail(ErrorKind::invalid_argument,
         "{}: '{}' must be the name of a device, such as NPU or GPU.1, with a JSON object of its options",
         source, base::printable(device));
  }
  for (const auto& item : section.items()) add_member(values, device + ".", item.key(), item.value(), source);
}

}  // namespace

options::Values options::flatten_config(const formats::Json& config, std::string_view source) {
  if (!config.is_object()) fail(ErrorKind::invalid_argument, "{} must hold a JSON object of options", source);
  Values values;
  for (const auto& item : config.items()) {
    if (base::ascii_upper(item.key()) == "DEVICE_PROPERTIES" && item.value().is_object()) {
      for (const auto& device : item.value().items())
        add_section(values, device.key(), device.value(), source);
    } else if (is_device_name(item.key())) {
      add_section(values, item.key(), item.value(), source);
    } else {
      add_member(values, "", item.key(), item.value(), source);
    }
  }
  return values;
}

Options Options::from_file(const std::filesystem::path& path) {
  Options result;
  // With its aliases resolved, a key that the caller sets afterwards replaces the file's in any spelling.
  result.values = options::resolve_aliases(
      options::flatten_config(formats::read_json_file(base::expand_path(path.string())), path.string()));
  return result;
}

}  // namespace octavo
