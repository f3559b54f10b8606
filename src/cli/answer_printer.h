#pragma once

#include "cli/word_wrapper.h"
#include "octavo/generation.h"
#include "text/reply/parser.h"

namespace octavo::cli {

// Prints an answer as it is written. A file or a pipe gets the model's text as it is. On a terminal the text
// is wrapped at words, thinking is dim and without its markers, and control characters appear as ^X, so that
// they cannot drive the terminal.
class AnswerPrinter {
 public:
  AnswerPrinter(reply::Syntax syntax, bool hides_thinking);
  AnswerPrinter(const AnswerPrinter&) = delete;
  AnswerPrinter& operator=(const AnswerPrinter&) = delete;

  void push(std::string_view text);
  void finish();  // Prints what was held back, and ends the line.

 private:
  void show(const std::vector<reply::Part>& parts);
  void write(const std::string& text) const;

  reply::Syntax syntax_;
  reply::Parser parser_{syntax_};
  bool hides_thinking_, is_terminal_;
  bool is_thinking_ = false;
  WordWrapper wrapper_;
};

std::string without_thinking(const reply::Syntax& syntax, std::string_view answer);

}  // namespace octavo::cli
