#pragma once

#include <vector>

#include "text/jinja/value.h"

namespace octavo::jinja {

struct Lexeme {
  enum class Kind { data, output_begin, block_begin, tag_end, name, symbol, literal, end };

  Kind kind;
  int line;
  Text text;    // of data, a name or a symbol
  Value value;  // of a literal
};

// With trim_blocks and lstrip_blocks, as transformers has them. `line` follows the reading, for faults.
std::vector<Lexeme> lex(TextView source, int& line);

}  // namespace octavo::jinja
