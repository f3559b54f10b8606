#pragma once

#include "text/reply/syntax.h"

namespace octavo::reply {

struct Part {
  enum class Kind { reasoning, text, call };

  Kind kind;
  std::string text;  // Empty only for a tool call.
  ToolCall call;
};

// Splits a streamed answer into thinking, text and tool calls. The joined parts do not depend on how the
// answer was cut into pieces. Markers such as <think> are removed, with the white space around them. A
// malformed tool call stays as text.
class Parser {
 public:
  explicit Parser(const Syntax& syntax);  // `syntax` must outlive the parser.

  std::vector<Part> push(std::string_view piece);
  std::vector<Part> finish();

  bool is_thinking() const { return state_ == State::thinking; }

 private:
  enum class State { start, thinking, text, call };

  std::vector<Part> advance(bool is_final);

  // Each returns whether it changed the state. If not, the parser waits for more text. `is_final` says that
  // no more will come.
  bool read_start(bool is_final);
  bool read_thinking(bool is_final);
  bool read_text(bool is_final);
  bool read_tool_call(bool is_final);

  // Emits the text before the first of `markers`, and returns whether one was found. The marker and the white
  // space before it stay in `pending_`.
  bool emit_until(std::initializer_list<std::string_view> markers, Part::Kind kind, bool is_final);
  void emit(Part::Kind kind, std::size_t length);

  const Syntax& syntax_;
  State state_;
  std::string pending_;    // Text that has arrived and is not yet emitted.
  bool drops_blanks_;      // Set after a marker, until something other than white space arrives.
  bool has_text_ = false;  // Once text has been emitted, JSON is no longer taken for a Llama 3 tool call.
  std::vector<Part> parts_;
};

}  // namespace octavo::reply
