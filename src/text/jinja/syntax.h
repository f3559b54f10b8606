#pragma once

#include <vector>

#include "text/jinja/lexer.h"

namespace octavo::jinja {

inline constexpr int kMaxSyntaxDepth = 400;

struct Node {
  // Each kind's comment gives the meaning of `name`, if it has one, and then the children in order. Calls,
  // filters and tests have their arguments as further children.
  enum class Kind {
    constant,     // no children; the value is in `value`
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

// Parses a template. It keeps `line` at the line being read, so that the caller can say where a Fault arose.
Node parse(TextView source, int& line);

}  // namespace octavo::jinja
