#pragma once

#include <optional>

#include "text/reply/syntax.h"

namespace octavo::reply {

struct Demands {
  bool must_call = false;
  bool one_call = false;                       // at most
  std::optional<formats::OrderedJson> schema;  // of an answer that calls nothing
  bool holds_names = false;                    // the prompt shows tools that may not be called
};

// The structural tag, in XGrammar's form, that holds an answer to the demands and to its strict tools'
// schemas. The thinking before it is free. Empty if there is nothing to hold it to.
std::string structural_tag(const Syntax& syntax, const Demands& demands);

}  // namespace octavo::reply
