#pragma once

#include <optional>
#include <string>

namespace octavo::base {

// Reads a line with the console's own editing and history, without its line end. Lines that are waiting when
// it ends were pasted, and are part of it. Ctrl-C gives an empty line, and Ctrl-D or Ctrl-Z at its start
// nullopt.
std::optional<std::string> read_console_line();

}  // namespace octavo::base
