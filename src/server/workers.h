#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

namespace octavo::server {

// Threads that start as they are needed, and a queue of limited length before them. The destructor waits for
// all the work.
class Workers {
 public:
  struct Load {
    int running, waiting;
  };

  Workers(int most_running, int most_waiting) : most_running_(most_running), most_waiting_(most_waiting) {}
  ~Workers();

  // False if the queue is full. Work that is abandoned while it waits gives up its place.
  bool submit(std::function<void()> work, std::stop_token abandoned);

  Load load();

 private:
  struct Entry {
    std::function<void()> work;
    std::stop_token abandoned;
  };

  void drop_abandoned(std::vector<Entry>& dropped);
  void serve();

  const int most_running_, most_waiting_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Entry> queue_;
  int running_ = 0;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace octavo::server
