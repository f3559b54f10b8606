#pragma once

#include <cstdint>
#include <optional>

#include "sampling/automata/characters.h"

namespace octavo::sampling {

// The syntax tree of a regular expression.
struct RegexTerm {
  enum class Kind : std::uint8_t { character, sequence, choice, repeat, start, lookahead, word_boundary };

  Kind kind = Kind::sequence;
  CharacterSet characters;  // Of a character; or the word characters, of a word boundary.
  std::vector<RegexTerm> parts;
  bool is_negated = false;  // Of a lookahead or a word boundary.
  int min = 0;              // Of a repeat.
  std::optional<int> max;
};

// Parses a pattern of JSON Schema: ECMAScript's syntax, and Python's (?i), (?P<name>…), \A and \Z. It must be
// valid UTF-8. Throws Unenforceable.
//
// ECMAScript and Python disagree on \d, \w, \s and the dot outside ASCII. The tree matches only what both do.
RegexTerm parse_regex(std::string_view pattern);

}  // namespace octavo::sampling
