#pragma once

#include <vector>

#include "text/jinja/value.h"

namespace octavo::jinja {

struct Lexeme {
  enum class Kind { data, output_begin, block_begin, tag_end, name, symbol, literal, end };

  Kind kind;
  int line;
  Text text;    // Set for data (literal text), a name or a symbol.
  Value value;  // Set for a literal.
};

// Splits a template into lexemes, with trim_blocks and lstrip_blocks on, as in transformers. It keeps `line`
// at the line being read, so that the caller can say where a Fault arose.
std::vector<Lexeme> lex(TextView source, int& line);

}  // namespace octavo::jinja
