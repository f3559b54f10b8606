#pragma once

#include <optional>
#include <string_view>

#include "formats/exact_json.h"
#include "octavo/error.h"

namespace octavo::formats {

// The object that `text` holds, or nothing if it holds anything else.
inline std::optional<OrderedJson> parse_json_object(std::string_view text) {
  try {
    OrderedJson json = parse_exact_json(text, "the text");
    if (!json.is_object()) return std::nullopt;
    return std::optional<OrderedJson>(std::in_place, std::move(json));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace octavo::formats
