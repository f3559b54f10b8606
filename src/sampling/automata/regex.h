#pragma once

#include "sampling/automata/automaton.h"

namespace octavo::sampling {

// The strings in which a search finds `pattern`, whose syntax is that of parse_regex. Throws Unenforceable.
Automaton strings_containing(std::string_view pattern);

// The strings that `pattern` matches from start to end.
Automaton strings_matching(std::string_view pattern);

}  // namespace octavo::sampling
