#pragma once

#include <optional>

#include "text/reply/syntax.h"

namespace octavo::reply {

// What a request requires of its answer.
struct Constraints {
  bool must_call = false;
  bool one_call = false;                       // At most one tool call is allowed.
  std::optional<formats::OrderedJson> schema;  // The JSON schema of an answer that calls no tool.
  // The prompt lists tools that may not be called, so tool names must be constrained.
  bool restricts_tool_names = false;
};

// Returns the XGrammar structural tag that makes an answer obey `constraints` and the schemas of its strict
// tools. Thinking before the answer is unconstrained. Empty if there is nothing to enforce.
std::string structural_tag(const Syntax& syntax, const Constraints& constraints);

}  // namespace octavo::reply
