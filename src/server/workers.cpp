#include "server/workers.h"

#include <algorithm>

namespace octavo::server {

Workers::~Workers() {
  const std::lock_guard guard(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

bool Workers::submit(std::function<void()> work, std::stop_token abandoned) {
  std::vector<Entry> dropped;  // Declared first, so that it is destroyed after the lock is released.
  const std::lock_guard guard(mutex_);
  drop_abandoned(dropped);
  const int wanted = running_ + static_cast<int>(queue_.size());
  if (wanted >= max_running_ + max_waiting_) return false;
  if (std::ssize(threads_) < std::min(wanted + 1, max_running_))
    threads_.emplace_back([this] { worker_main(); });
  queue_.push_back({std::move(work), std::move(abandoned)});
  changed_.notify_one();
  return true;
}

Workers::Load Workers::load() {
  std::vector<Entry> dropped;
  const std::lock_guard guard(mutex_);
  drop_abandoned(dropped);
  return {running_, static_cast<int>(queue_.size())};
}

void Workers::drop_abandoned(std::vector<Entry>& dropped) {
  const auto gone = std::stable_partition(
      queue_.begin(), queue_.end(), [](const Entry& entry) { return !entry.abandoned.stop_requested(); });
  std::move(gone, queue_.end(), std::back_inserter(dropped));
  queue_.erase(gone, queue_.end());
}

void Workers::worker_main() {
  std::unique_lock guard(mutex_);
  while (true) {
    changed_.wait(guard, [this] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    Entry entry = std::move(queue_.front());
    queue_.pop_front();
    ++running_;
    guard.unlock();
    if (!entry.abandoned.stop_requested()) entry.work();
    guard.lock();
    --running_;
    // Destroying the work sends the end of its response. That comes after the decrement, so a client's next
    // request finds the place free.
    guard.unlock();
    entry = {};
    guard.lock();
  }
}

}  // namespace octavo::server
