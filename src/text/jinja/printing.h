#pragma once

#include <optional>

#include "formats/json.h"
#include "text/jinja/value.h"

namespace octavo::jinja {

// Python's str and repr.
Text to_string(const Value& value);
Text to_repr(const Value& value);

// The arguments of Python's json.dumps.
struct JsonStyle {
  std::optional<Text> indent;
  Text item_separator = U", ";
  Text key_separator = U": ";
  bool ensure_ascii = false;
  bool sort_keys = false;
};
Text to_json(const Value& value, const JsonStyle& style);

// Converts JSON from the caller to a value. All its strings carry the kFromCaller mark.
Value from_json(const formats::OrderedJson& json);

}  // namespace octavo::jinja
