#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

namespace octavo::cli {

// Reads standard input line by line; on a terminal with editing and history. From then on Ctrl-C does not
// end the process.
class LineReader {
 public:
  LineReader();
  ~LineReader();

  bool is_terminal() const { return editor_ != nullptr; }

  // Empty at the end of the input. Ctrl-C drops the line, and gives "".
  std::optional<std::string> read(const std::string& prompt);

 private:
  struct Editor;
  std::unique_ptr<Editor> editor_;
};

// While it lives, Ctrl-C is a stop request. It needs a LineReader on the same thread.
class InterruptWatch {
 public:
  InterruptWatch();
  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::jthread watcher_;
};

}  // namespace octavo::cli
