#include "base/os/signals.h"

#include <pthread.h>
#include <sys/select.h>

#include <csignal>

namespace octavo::base {
namespace {

sigset_t interrupt_signal() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGINT);
  return set;
}

}  // namespace

void block_signals_on_this_thread() {
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

std::array<int, 2> stop_signals() { return {SIGTERM, SIGINT}; }

void hold_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int) {};  // Its only effect is to make a waiting system call return.
  sigaction(SIGINT, &action, nullptr);
  const sigset_t set = interrupt_signal();
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

// macOS has no sigtimedwait. SIGINT is the only signal with a handler, so only it can interrupt the wait.
bool wait_for_interrupt(std::chrono::milliseconds timeout) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(timeout);
  const timespec limit{seconds.count(), std::chrono::nanoseconds(timeout - seconds).count()};
  sigset_t while_waiting;
  pthread_sigmask(SIG_BLOCK, nullptr, &while_waiting);
  sigdelset(&while_waiting, SIGINT);
  return ::pselect(0, nullptr, nullptr, nullptr, &limit, &while_waiting) < 0;
}

InterruptsAllowed::InterruptsAllowed() {
  const sigset_t set = interrupt_signal();
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
}

InterruptsAllowed::~InterruptsAllowed() { hold_interrupts(); }

}  // namespace octavo::base
