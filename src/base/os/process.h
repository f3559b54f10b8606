#pragma once

#include <string>
#include <vector>

// A command's first word is looked for in PATH. No shell sees the words.
namespace octavo::base {

// Whether it starts, and ends with status 0. Its output is dropped.
bool succeeds(std::vector<std::string> command);

// Replaces this process, so that signals and the exit status are the command's own.
[[noreturn]] void become(std::vector<std::string> command);

}  // namespace octavo::base
