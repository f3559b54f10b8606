#pragma once

#include <map>

#include "sampling/schema/case.h"
#include "sampling/schema/checks.h"
#include "sampling/schema/rules.h"

namespace octavo::sampling::schema {

// The rule that StringRules refers to for one character of a string with a length. Append it to the grammar.
// XGrammar is patched to count the repeats of a rule of this name quickly.
inline constexpr std::string_view kCharacterRule = R"(json_character ::= [^"\\\x00-\x1f] | "\\" ["\\/bfnrt]
  | "\\" "u" [0-9a-cA-CefEF] [0-9a-fA-F] [0-9a-fA-F] [0-9a-fA-F] | "\\" "u" [dD] [0-7] [0-9a-fA-F] [0-9a-fA-F]
  | "\\" "u" [dD] [89abAB] [0-9a-fA-F] [0-9a-fA-F] "\\" "u" [dD] [c-fC-F] [0-9a-fA-F] [0-9a-fA-F]
)";

// Turns automata into grammar rules, one for each state.
class StringRules {
 public:
  StringRules(Rules& rules, Checks& checks) : rules_(rules), checks_(checks) {}

  Sequence plain(const Automaton& text);                      // The text as it is.
  Sequence quoted(const Automaton& text, CountRange length);  // The text as a JSON string.
  Sequence delimited(std::string_view opening, const Automaton& text, CountRange length,
                     std::string_view closing);

  // Matches the one byte `opening`, and starts `check` after it.
  Sequence start_of(Check check, std::string_view opening);

 private:
  Sequence states(const Automaton& text, bool is_quoted);
  std::vector<Sequence> spellings(const CharacterSet& characters, bool is_quoted);
  Sequence escapes(const CharacterSet& characters);

  Rules& rules_;
  Checks& checks_;
  std::optional<Sequence> any_string_;
  std::map<std::pair<CharacterSet, bool>, std::vector<Sequence>> spellings_;
};

}  // namespace octavo::sampling::schema
