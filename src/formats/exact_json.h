#pragma once

#include <optional>
#include <string>

#include "formats/json.h"

// JSON whose integers keep all their digits, as they do in Python.
namespace octavo::formats {

// As parse_ordered_json, but an integer that needs more than 64 bits is not rounded to a float. It becomes a
// value for which is_binary() holds, and which only the two functions below understand.
OrderedJson parse_exact_json(std::string_view text, std::string_view source);

// As json.dump(), with such integers in full. A malformed character becomes U+FFFD.
std::string dump_exact_json(const OrderedJson& json);

// The sign and digits of such an integer, or nothing for any other value.
std::optional<std::string_view> big_integer(const OrderedJson& json);

}  // namespace octavo::formats
