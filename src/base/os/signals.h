#pragma once

#include <array>
#include <chrono>

namespace octavo::base {

// Keeps signals away from the calling thread, so that they reach the program's own threads.
void block_signals_on_this_thread();

// The numbers of the signals that ask a program to stop: Ctrl-C's, and SIGTERM or on Windows Ctrl-Break's.
std::array<int, 2> stop_signals();

// From now on Ctrl-C does not end the process. It stays pending for the calling thread and the threads that
// it starts, until wait_for_interrupt or a read of the keyboard takes it.
void hold_interrupts();

// Takes a held Ctrl-C, and returns whether one came within `timeout`.
bool wait_for_interrupt(std::chrono::milliseconds timeout);

// Suspends hold_interrupts while it lives, so that Ctrl-C makes a blocking read on this thread fail. A Ctrl-C
// that was pending is discarded.
class InterruptsAllowed {
 public:
  InterruptsAllowed();
  InterruptsAllowed(const InterruptsAllowed&) = delete;
  InterruptsAllowed& operator=(const InterruptsAllowed&) = delete;
  ~InterruptsAllowed();
};

}  // namespace octavo::base
