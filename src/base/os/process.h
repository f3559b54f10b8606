#pragma once

#include <string>
#include <vector>

// A command is a program, which is searched for in PATH, and its arguments. No shell is involved.
namespace octavo::base {

// Runs the command with its output discarded, and returns whether it exited with status 0.
bool succeeds(std::vector<std::string> command);

// Replaces this process with the command (exec), so that signals and the exit status are the command's own.
// Windows has no exec, so there it waits for the command, and exits as that did.
[[noreturn]] void become(std::vector<std::string> command);

}  // namespace octavo::base
