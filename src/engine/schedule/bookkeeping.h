#pragma once

#include <atomic>
#include <mutex>

#include "engine/schedule/scheduler.h"

namespace octavo::engine {

// The page tables, the prefix tree and the job queue, with the mutex that guards them. Lock this object to
// use `cache` or `scheduler`. Nobody holds it over a forward pass, a drafter, a grammar's mask or file I/O.
class Bookkeeping {
 public:
  struct PageCounts {
    int filled = 0;
    int in_sequences = 0;
  };

  Bookkeeping(int pages, int page_tokens, cache::Cache::Copier copier, cache::WindowPages::Limits windows,
              int states, int prefill_rows, int generate_rows, std::vector<Token> end_tokens)
      : cache(pages, page_tokens, std::move(copier), std::move(windows), states),
        scheduler(cache, prefill_rows, generate_rows, std::move(end_tokens)) {}

  void lock() { mutex_.lock(); }

  void unlock() {
    page_counts_.store({cache.filled_pages(), cache.pages_in_sequences()}, std::memory_order_relaxed);
    mutex_.unlock();
  }

  // The counts at the latest unlock. It takes no lock, so it does not even wait for a page copy.
  PageCounts page_counts() const { return page_counts_.load(std::memory_order_relaxed); }

  cache::Cache cache;
  Scheduler scheduler;

 private:
  std::mutex mutex_;
  std::atomic<PageCounts> page_counts_{PageCounts{0, 0}};
};

using BookkeepingLock = std::unique_lock<Bookkeeping>;

// Releases a lock for as long as it lives.
class Unlocked {
 public:
  explicit Unlocked(BookkeepingLock& lock) : lock_(lock) { lock_.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { lock_.lock(); }

 private:
  BookkeepingLock& lock_;
};

}  // namespace octavo::engine
