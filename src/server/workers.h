#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

namespace octavo::server {

// A thread pool with a bounded queue. Threads start when they are needed. The destructor waits for all
// submitted work.
class Workers {
 public:
  struct Load {
    int running, waiting;
  };

  Workers(int max_running, int max_waiting) : max_running_(max_running), max_waiting_(max_waiting) {}
  ~Workers();

  // Returns false if the queue is full. Work that is abandoned while it waits is dropped from the queue.
  bool submit(std::function<void()> work, std::stop_token abandoned);

  Load load();

 private:
  struct Entry {
    std::function<void()> work;
    std::stop_token abandoned;
  };

  void drop_abandoned(std::vector<Entry>& dropped);
  void worker_main();

  const int max_running_, max_waiting_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Entry> queue_;
  int running_ = 0;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace octavo::server
