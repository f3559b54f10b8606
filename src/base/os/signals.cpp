#include "base/os/signals.h"

#include <pthread.h>

#include <csignal>

namespace octavo::base {

void block_signals_on_this_thread() {
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

void ignore_write_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace octavo::base
