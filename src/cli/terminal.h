#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "cli/line_editor.h"

namespace octavo::cli {

// Reads standard input line by line, with editing and history on a terminal. Once one has been constructed,
// Ctrl-C no longer ends the process.
class LineReader {
 public:
  LineReader();

  bool is_terminal() const { return editor_ != nullptr; }

  // Returns nullopt at the end of the input. On a terminal, Ctrl-C discards the line and returns "".
  std::optional<std::string> read(const std::string& prompt);

 private:
  std::unique_ptr<LineEditor> editor_;
};

// Turns Ctrl-C into a stop request while it lives. The same thread must have constructed a LineReader.
class InterruptWatch {
 public:
  InterruptWatch();
  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::jthread watcher_;
};

}  // namespace octavo::cli
