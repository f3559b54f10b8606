#pragma once

#include "cli/word_wrapper.h"
#include "octavo/conversation.h"

namespace octavo::cli {

// Prints an answer as it is written. A file or a pipe gets the model's text as it is. On a terminal the text
// is wrapped at words, thinking is dim and without its markers, and control characters appear as ^X, so that
// they cannot drive the terminal.
class AnswerPrinter {
 public:
  explicit AnswerPrinter(bool hides_thinking);

  // Give it both the model's text and the events. It prints the one that suits its output.
  void push_text(std::string_view text);
  void push_event(const ChatEvent& event);

  void finish(const Generation& answer);  // Prints what was held back, and ends the line.

 private:
  void show(std::string_view text, bool is_thinking);
  void write(const std::string& text) const;

  bool hides_thinking_, is_terminal_, prints_events_;
  bool is_thinking_ = false;
  std::size_t pushed_bytes_ = 0;
  WordWrapper wrapper_;
};

}  // namespace octavo::cli
