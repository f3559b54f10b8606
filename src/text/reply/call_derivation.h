#pragma once

#include "text/reply/probe.h"
#include "text/reply/syntax.h"

namespace octavo::reply {

// Learns how a template writes tool calls from its renderings of some. `answer` has all but the calls. The
// result is empty unless the parser then reads other renderings back exactly.
std::optional<CallFormat> derive_call_format(const Probe& probe, const AnswerFormat& answer,
                                             bool takes_several_calls);

// The rest of a rendered answer, after its empty thinking.
Phrase after_empty_thinking(std::string_view rendering, const AnswerFormat& answer);

// What a template writes after an answer's text, and the marker in it that is taken for the end token.
struct TurnEnd {
  explicit TurnEnd(const Probe& probe);

  Phrase phrase;
  std::optional<Term> end_token;
};

}  // namespace octavo::reply
