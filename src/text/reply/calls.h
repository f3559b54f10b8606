#pragma once

#include "text/reply/syntax.h"

namespace octavo::reply {

struct CallReading {
  enum class Verdict { unfinished, call, not_a_call };

  Verdict verdict = Verdict::unfinished;
  ToolCall call;           // with no id
  std::size_t length = 0;  // of the text that it took
};

// Reads the call that `text` starts with. More text would change no verdict but `unfinished`, which is never
// given if `is_all`. A call that lacks only its closing tag counts.
CallReading read_call(std::string_view text, bool is_all, const Syntax& syntax);

}  // namespace octavo::reply
