#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace octavo::base {

// Runs parallel loops that may last only microseconds, so idle workers spin for a while before they sleep.
// Only one thread may call it at a time.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);  // The caller's thread counts as one.
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(shares_.size()); }

  // Sets how many threads the next loops use, from 1 to size().
  void use_threads(int threads) { active_ = threads; }
  int threads() const { return active_; }

  // Calls body(task, thread) for each task below `tasks`. The body must not throw. Each thread starts on its
  // own range of consecutive tasks, so that it reads memory sequentially, and then steals from the other
  // ranges.
  template <class Body>
  void run(int tasks, const Body& body) {
    dispatch(tasks, &body, [](const void* erased, int task, int thread) {
      (*static_cast<const Body*>(erased))(task, thread);
    });
  }

  // The same for bodies that are too short to be tasks: each task takes `group` consecutive indices.
  template <class Body>
  void run_in_groups(int count, int group, const Body& body) {
    run((count + group - 1) / group, [&](int task, int thread) {
      for (int index = task * group; index < count && index < (task + 1) * group; ++index)
        body(index, thread);
    });
  }

 private:
  using Call = void (*)(const void* body, int task, int thread);

  // Processors fetch cache lines in pairs, so false sharing reaches this far.
  static constexpr int kFalseSharingBytes = 128;

  // One thread's range of tasks, and the state through which the caller hands it a loop.
  struct Share {
    alignas(kFalseSharingBytes) std::atomic<int> next_task{0};
    int end_task = 0;
    alignas(kFalseSharingBytes) std::atomic<std::uint32_t> state{0};
  };

  void dispatch(int tasks, const void* body, Call call);
  void run_tasks(int thread);
  void worker_main(int thread);
  void stop();

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  int active_;
  // These describe the current loop. Setting a share's `state` publishes them to its worker.
  int loop_threads_ = 0;
  const void* body_ = nullptr;
  Call call_ = nullptr;
};

}  // namespace octavo::base
