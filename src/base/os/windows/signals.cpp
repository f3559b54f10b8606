#include "base/os/signals.h"

#include <csignal>

#include "base/os/windows/win32.h"

namespace octavo::base {
namespace {

// It is set while a Ctrl-C is held. A handler gets no argument through which to reach anything else.
HANDLE held_interrupt() {
  static HANDLE const kEvent = ::CreateEventW(nullptr, FALSE, FALSE, nullptr);
  return kEvent;
}

BOOL WINAPI hold(DWORD event) {
  if (event != CTRL_C_EVENT) return FALSE;
  ::SetEvent(held_interrupt());
  // A console ends its own read, but a pipe does not.
  if (HANDLE input = ::GetStdHandle(STD_INPUT_HANDLE); ::GetFileType(input) == FILE_TYPE_PIPE)
    ::CancelIoEx(input, nullptr);
  return TRUE;
}

}  // namespace

// Windows starts a new thread for each of the console's events.
void block_signals_on_this_thread() {}

std::array<int, 2> stop_signals() { return {SIGBREAK, SIGINT}; }

void hold_interrupts() { ::SetConsoleCtrlHandler(hold, TRUE); }

bool wait_for_interrupt(std::chrono::milliseconds timeout) {
  return ::WaitForSingleObject(held_interrupt(), static_cast<DWORD>(timeout.count())) == WAIT_OBJECT_0;
}

InterruptsAllowed::InterruptsAllowed() { ::ResetEvent(held_interrupt()); }
InterruptsAllowed::~InterruptsAllowed() { ::ResetEvent(held_interrupt()); }

}  // namespace octavo::base
