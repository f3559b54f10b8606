#pragma once

#include <atomic>
#include <mutex>

namespace octavo::base {

// As std::call_once, which on MinGW hangs if an earlier call has thrown.
class Once {
 public:
  template <class Work>
  void run(const Work& work) {
    if (is_done_) return;
    const std::lock_guard lock(mutex_);
    if (is_done_) return;
    work();
    is_done_ = true;
  }

 private:
  std::mutex mutex_;
  std::atomic<bool> is_done_ = false;
};

}  // namespace octavo::base
