#pragma once

#include <string>

#include "cli/arguments.h"

namespace octavo::cli {

// The prompt of `run`: the piped text, the file's and the command line's, in that order.
//
// A script often leaves open a standard input that nothing will write to, and reading it would hang. So
// beside another text, a silent pipe is awaited only while some process has it as its output, or else for a
// moment.
class PromptInput {
 public:
  explicit PromptInput(const Arguments& arguments);

  const std::string& text() const { return text_; }

  // Throws if text has arrived on a pipe that was given up, since the answer does not cover it.
  void refuse_late_text() const;

 private:
  std::string read_piped_text();

  std::string text_;
  bool gave_up_pipe_ = false;
};

}  // namespace octavo::cli
