#pragma once

#include <condition_variable>
#include <mutex>

namespace octavo::base {

// First come, first served: a thread that unlocks and locks again at once cannot starve the others.
class FairMutex {
 public:
  void lock() {
    std::unique_lock guard(mutex_);
    if (!held_) {
      held_ = true;
      return;
    }
    Waiter waiter;
    (first_ == nullptr ? first_ : last_->next) = &waiter;
    last_ = &waiter;
    waiter.wake.wait(guard, [&] { return waiter.granted; });
  }

  void unlock() {
    const std::lock_guard guard(mutex_);
    held_ = first_ != nullptr;
    if (!held_) return;
    first_->granted = true;
    first_->wake.notify_one();
    first_ = first_->next;
  }

 private:
  struct Waiter {
    std::condition_variable wake;
    Waiter* next = nullptr;
    bool granted = false;
  };

  std::mutex mutex_;
  bool held_ = false;
  Waiter* first_ = nullptr;
  Waiter* last_ = nullptr;
};

}  // namespace octavo::base
