#pragma once

#include <chrono>

// Tells input that is meant for this process from a standard input that it merely inherited.
namespace octavo::base {

enum class InputKind {
  none,              // A terminal, another device, or closed.
  file,              // A file, at its start.
  partly_read_file,  // Such as the list that a shell's loop is reading.
  stream,            // A pipe or a socket.
};

InputKind standard_input_kind();

// Waits until a stream has bytes or has ended, and says whether that happened within `timeout`.
bool wait_for_standard_input(std::chrono::milliseconds timeout);

// Whether a stream has bytes that can be read at once.
bool standard_input_has_bytes();

// Whether the pipe is the standard output of a running process, as it is in a shell's pipeline. Other users'
// processes cannot be seen, and only Linux tells.
bool standard_input_has_a_producer();

}  // namespace octavo::base
