#pragma once

#include "text/reply/syntax.h"

namespace octavo::reply {

struct Part {
  enum class Kind { reasoning, text, call };

  Kind kind;
  std::string text;  // never empty, but for a call
  ToolCall call;
};

// Splits an answer into thinking, text and tool calls as it arrives. Joined, the parts are the same however
// the answer was cut into pieces. Markers go, with the blanks around them; a broken call stays as text.
class Parser {
 public:
  explicit Parser(const Syntax& syntax);  // which must outlive it

  std::vector<Part> push(std::string_view piece);
  std::vector<Part> finish();

  bool is_thinking() const { return state_ == State::thinking; }

 private:
  enum class State { start, thinking, text, call };

  std::vector<Part> advance(bool is_all);

  // Each returns whether it has changed the state. If not, it waits for more text.
  bool read_start(bool is_all);
  bool read_thinking(bool is_all);
  bool read_text(bool is_all);
  bool read_tool_call(bool is_all);

  // Gives out what comes before the first of `markers`, and returns whether one is there, after any blanks.
  bool give_until(std::initializer_list<std::string_view> markers, Part::Kind kind, bool is_all);
  void give(Part::Kind kind, std::size_t length);

  const Syntax& syntax_;
  State state_;
  std::string held_;
  bool drops_blanks_;      // since a marker came last
  bool has_text_ = false;  // after which Llama's JSON is text too
  std::vector<Part> parts_;
};

}  // namespace octavo::reply
