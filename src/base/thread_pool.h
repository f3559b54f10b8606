#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "base/os/topology.h"

namespace octavo::base {

// Runs parallel loops that may last only microseconds, so idle workers spin for a while before they sleep.
// Several threads may call it, and take turns.
//
// A loop starts with one write, and ends when its tasks are done, whichever threads took part. So a worker
// that is slow, asleep or without a core holds the others up only for the tasks that it has already claimed.
class ThreadPool {
 public:
  // Keeps the pool for one thread while it lives. Turns are served in the order of their requests, and may be
  // nested. Each loop takes one, so a caller needs its own only to run several loops without handing over.
  class Turn {
   public:
    explicit Turn(ThreadPool& pool);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    ThreadPool& pool_;
    bool is_nested_;
  };

  // The caller's thread counts as one.
  explicit ThreadPool(int threads, Topology topology = {});
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(shares_.size()); }

  // Sets how many threads the next loops use, from 1 to size(). If the pool has several callers, these
  // two need a Turn.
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

  // On a machine with several memory nodes, moves each part of `memory` to the node of the threads that start
  // on that part, if `threads` of them run a loop over it.
  void place(std::span<const std::byte> memory, int threads) const;
  // The same for memory that any thread may read.
  void interleave(std::span<const std::byte> memory) const;

  // Totals over the loops that were shared among threads. Any thread may read them.
  std::uint64_t shared_loops() const { return shared_loops_.load(std::memory_order_relaxed); }
  double shared_ms() const { return shared_ms_.load(std::memory_order_relaxed); }

 private:
  using Call = void (*)(const void* body, int task, int thread);

  // Tasks are numbered on from one loop to the next. So nothing is reset between loops, and a worker that
  // arrives late finds all of its loop's tasks claimed.
  using TaskNumber = std::uint64_t;

  struct Loop {
    TaskNumber start_of(int share) const { return first + (end - first) * share / threads; }

    TaskNumber first, end;
    int threads;
  };

  // Processors fetch cache lines in pairs, so false sharing reaches this far.
  static constexpr int kFalseSharingBytes = 128;

  struct Share {
    alignas(kFalseSharingBytes) std::atomic<TaskNumber> claimed{0};  // Its tasks before this one are taken.
    alignas(kFalseSharingBytes) std::atomic<std::uint32_t> is_asleep{0};  // Of the share's thread.
  };

  void dispatch(int tasks, const void* body, Call call);
  TaskNumber run_share(const Loop& loop, int share, int thread);
  void take_part(const Loop& loop, int thread);
  void report_finished(const Loop& loop, TaskNumber tasks);
  void wait_for_tasks(const Loop& loop, Clock::time_point started);
  template <class Condition>
  bool spin_until(const Condition& is_met) const;
  template <class Condition>
  void sleep_until(int thread, const Condition& is_met);
  void wake(int thread);
  void worker_main(int thread);
  void stop();

  Topology topology_;
  std::vector<int> nodes_;  // By thread.
  int spins_;               // Before a waiting thread yields.
  std::vector<Share> shares_;
  std::vector<std::thread> workers_;

  // The current loop. Writing `end_` publishes the rest.
  alignas(kFalseSharingBytes) std::atomic<TaskNumber> end_{0};
  std::atomic<TaskNumber> first_{0};
  std::atomic<int> loop_threads_{0};
  const void* body_ = nullptr;
  Call call_ = nullptr;
  std::atomic<bool> is_stopping_{false};

  alignas(kFalseSharingBytes) std::atomic<TaskNumber> finished_{0};

  alignas(kFalseSharingBytes) std::atomic<int> sleepers_{0};
  int active_;
  std::atomic<std::uint32_t> next_ticket_{0}, served_ticket_{0};
  std::atomic<std::thread::id> turn_holder_{};
  std::atomic<std::uint64_t> shared_loops_{0};
  std::atomic<double> shared_ms_{0};
};

}  // namespace octavo::base
