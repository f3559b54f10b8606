#pragma once

#include <memory>
#include <optional>
#include <string>

namespace octavo::cli {

// Reads a terminal's lines with editing and history. Pasted lines are one message.
class LineEditor {
 public:
  virtual ~LineEditor() = default;

  // Returns nullopt at the end of the input. Ctrl-C discards the line, and returns "".
  virtual std::optional<std::string> read(const std::string& prompt) = 0;
};

std::unique_ptr<LineEditor> make_line_editor();

inline std::string without_line_end(std::string line) {
  line.erase(line.find_last_not_of("\r\n") + 1);
  return line;
}

}  // namespace octavo::cli
