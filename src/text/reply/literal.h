#pragma once

#include "text/reply/cursor.h"

namespace octavo::reply {

struct LiteralStyle {
  std::string quote;       // A marker on both sides of a string that has no escapes, if the format has one.
  std::string end_marker;  // The marker after a call. Brackets that are still open there are closed.
};

// Reads one value, and appends it to `json` as compact JSON while it is read. Numbers keep all their digits.
//
// Besides JSON it takes Python's literals and keyword arguments, keys without quotes, and the slips that
// models make: a comma too many or too few, a missing bracket, a raw line break or quote in a string, and an
// unknown escape. If the value is broken beyond that, or cut off, it returns false and `json` ends unclosed.
bool read_literal(Cursor& cursor, const LiteralStyle& style, std::string& json);

// Reads an object's key and the colon after it. `key` gets it as a JSON string.
bool read_key(Cursor& cursor, const LiteralStyle& style, std::string& key);

// The text as it stands inside a JSON string.
std::string escaped(std::string_view text);

}  // namespace octavo::reply
