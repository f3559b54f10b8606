#pragma once

#include "options/option.h"

// OpenVINO's own properties, such as PERF_COUNT. They are not in the table, and are passed on unchecked.
namespace octavo::options {

using Properties = std::map<std::string, std::string>;

// "PREFILL_CONFIG" or "GENERATE_CONFIG": a map that replaces the stage's default properties. Its entries are
// keys such as PREFILL_CONFIG.PERF_COUNT.
std::string property_map_key(Stage stage);

// The value of a map's own key, which shows that the map was given even if it is empty.
inline constexpr std::string_view kPropertyMap = "{}";

// Whether `key` names a property: at the top level, for a stage, or in a stage's map.
bool is_property_key(std::string_view key);

// The stage's map, if one was given.
std::optional<Properties> replacing_properties(const Values& values, Stage stage);

// The top-level properties, overridden by the stage's own. They apply after the defaults or the map.
Properties added_properties(const Values& values, Stage stage);

}  // namespace octavo::options
