#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace octavo::base {

// Runs loops that last microseconds: idle workers spin for a while before they sleep. One caller at a time.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);  // the caller's thread counts as one
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(lanes_.size()); }

  // How many threads the next loops use, from 1 to size().
  void use_threads(int threads) { active_ = threads; }
  int threads() const { return active_; }

  // Calls body(task, thread) for each task below `tasks`. The body must not throw. Each thread walks its own
  // run of neighbouring tasks, so that it reads memory in one stream, and then helps the others.
  template <class Body>
  void run(int tasks, const Body& body) {
    dispatch(tasks, &body, [](const void* erased, int task, int thread) {
      (*static_cast<const Body*>(erased))(task, thread);
    });
  }

 private:
  using Call = void (*)(const void* body, int task, int thread);

  struct Lane {
    alignas(128) std::atomic<int> next_task{0};
    int end_task = 0;
    alignas(128) std::atomic<std::uint32_t> state{0};
  };

  void dispatch(int tasks, const void* body, Call call);
  void work(int thread);
  void serve(int thread);
  void stop();

  std::vector<Lane> lanes_;
  std::vector<std::thread> workers_;
  int active_;
  // The current loop. Setting a lane's `state` publishes it.
  int taking_part_ = 0;
  const void* body_ = nullptr;
  Call call_ = nullptr;
};

}  // namespace octavo::base
