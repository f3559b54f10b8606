#pragma once

#include "text/reply/syntax.h"

namespace octavo::reply {

struct CallReading {
  enum class Verdict { unfinished, call, not_a_call };

  Verdict verdict = Verdict::unfinished;
  ToolCall call;           // Its id is empty.
  std::size_t length = 0;  // The number of bytes that the call takes up in the text.
};

// Parses the tool call at the start of `text`. Only the verdict `unfinished` can change with more text, and
// it is never returned if `is_final` says that no more will come. A call that lacks only its closing tag is
// accepted.
CallReading read_call(std::string_view text, bool is_final, const Syntax& syntax);

}  // namespace octavo::reply
