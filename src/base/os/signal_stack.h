#pragma once

#include <csignal>

namespace octavo::base {

#ifdef _WIN32
class [[maybe_unused]] SignalStackGuard {};
#else
// Puts back the alternate signal stack that this thread had when the guard was made.
class SignalStackGuard {
 public:
  SignalStackGuard() { ::sigaltstack(nullptr, &saved_); }
  SignalStackGuard(const SignalStackGuard&) = delete;
  SignalStackGuard& operator=(const SignalStackGuard&) = delete;

  ~SignalStackGuard() {
    if (::sigaltstack(&saved_, nullptr) == 0) return;
    // Linux refuses a stack that is too small for AMX's registers, once the process may use them.
    saved_.ss_flags = SS_DISABLE;
    ::sigaltstack(&saved_, nullptr);
  }

 private:
  stack_t saved_{};
};
#endif

}  // namespace octavo::base
