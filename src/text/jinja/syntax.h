#pragma once

#include <vector>

#include "text/jinja/lexer.h"

namespace octavo::jinja {

inline constexpr int kMaxSyntaxDepth = 400;

struct Node {
  // What the name and the children are. Calls, filters and tests have their arguments after the first child.
  enum class Kind {
    constant,     // `value`
    variable,     // name
    list,         // items
    tuple,        // items
    dict,         // key, value, key, ...
    attribute,    // name; object
    subscript,    // object, key
    slice,        // object, start, stop, step
    call,         // function
    filter,       // name; input
    test,         // name; input
    keyword,      // name; value: a named argument, or a parameter with its default
    spread,       // name is * or **; value
    unary,        // name; operand
    binary,       // name; left, right
    conditional,  // condition, then, else
    captured,     // a block, whose output is the value

    block,   // statements
    output,  // value
    branch,  // condition, block, else
    loop,    // target, sequence, condition, block, else
    assign,  // target, value
    macro,   // name; block, parameters
    jump,    // name is break or continue
  };

  Kind kind = Kind::constant;
  int line = 0;
  Text name;
  Value value;
  std::vector<Node> children;
  int depth = 0;
};

// `line` follows the reading, for faults.
Node parse(TextView source, int& line);

}  // namespace octavo::jinja
