#pragma once

#include "octavo/chat.h"
#include "text/reply/calls.h"

namespace octavo::reply {

struct Part {
  // A `call` part opens a tool call, and gives its name and perhaps the start of its arguments. The text of
  // each `arguments` part that follows continues them. Together they are a JSON object, unless the answer is
  // cut off inside the call.
  enum class Kind { reasoning, text, call, arguments };

  Kind kind;
  std::string text;  // Empty only for a tool call.
  ToolCall call;
};

// Splits a streamed answer into thinking, text and tool calls. The joined parts do not depend on how the
// answer was cut into pieces. Markers such as <think> are removed, with the white space around them. What
// cannot be read as a call stays as text.
class Parser {
 public:
  explicit Parser(const Syntax& syntax);  // `syntax` must outlive the parser.

  std::vector<Part> push(std::string_view piece);
  std::vector<Part> finish();

  bool is_thinking() const { return state_ == State::thinking; }

 private:
  enum class State { start, thinking, before_text, text, after_call };

  std::vector<Part> advance(bool is_final);

  // Each returns whether it got further. If not, the parser waits for more text. `is_final` says that no more
  // will come.
  bool read_start(bool is_final);
  bool read_thinking(bool is_final);
  bool read_before_text(bool is_final);
  bool read_text(bool is_final);
  bool read_after_call(bool is_final);
  bool take_call(const CallReading& call, const Cursor& cursor);

  void emit(Part::Kind kind, std::size_t length);
  void emit_text_before(std::size_t end, Part::Kind kind = Part::Kind::text);
  bool drop_marker(std::size_t length, State next);

  const Syntax& syntax_;
  std::optional<CallReader> calls_;
  State state_ = State::start;
  std::string pending_;        // Text that has arrived and is not yet emitted. It holds all of an open call.
  std::size_t next_try_ = 0;   // The size of `pending_` at which it is read again.
  bool drops_blanks_ = false;  // Set after a marker, until something other than white space arrives.
  bool has_text_ = false;      // Since the start or the latest call.
  std::optional<std::size_t> sent_arguments_;  // The bytes emitted of the open call's arguments.
  std::vector<Part> parts_;
};

}  // namespace octavo::reply
