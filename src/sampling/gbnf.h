#pragma once

#include <span>
#include <string>
#include <string_view>

namespace octavo::sampling {

// Rewrites llama.cpp's GBNF as XGrammar's EBNF, line for line. The two differ in empty alternatives, the dot,
// escapes, names and references to tokens. `gbnf` is valid UTF-8, and `pieces` holds each token's text.
std::string gbnf_to_ebnf(std::string_view gbnf, std::span<const std::string> pieces);

}  // namespace octavo::sampling
