#include "base/os/signals.h"

#include <pthread.h>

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

void ignore_write_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

std::array<int, 2> stop_signals() { return {SIGTERM, SIGINT}; }

void hold_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int) {};  // Its only effect is to make a waiting system call return.
  sigaction(SIGINT, &action, nullptr);
  const sigset_t set = interrupt_signal();
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

bool wait_for_interrupt(std::chrono::milliseconds timeout) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(timeout);
  const timespec limit{seconds.count(), std::chrono::nanoseconds(timeout - seconds).count()};
  const sigset_t set = interrupt_signal();
  return sigtimedwait(&set, nullptr, &limit) == SIGINT;
}

InterruptsAllowed::InterruptsAllowed() {
  const sigset_t set = interrupt_signal();
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
}

InterruptsAllowed::~InterruptsAllowed() { hold_interrupts(); }

}  // namespace octavo::base
