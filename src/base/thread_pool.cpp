#include "base/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <system_error>

#include "base/fail.h"

namespace octavo::base {
namespace {

// A lane's state. The caller offers a loop; the worker takes it, or the caller withdraws it.
enum : std::uint32_t { kIdle, kOffered, kWorking, kStopping };

constexpr int kSpinsPerYield = 1024;
constexpr auto kSpinTime = std::chrono::milliseconds(2);  // longer than the gap between two steps

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Yielding keeps it usable with more threads than cores.
bool spin_while(const std::atomic<std::uint32_t>& flag, std::uint32_t value) {
  for (int i = 0; i < kSpinsPerYield; ++i) {
    if (flag.load(std::memory_order_acquire) != value) return false;
    relax();
  }
  std::this_thread::yield();
  return true;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : lanes_(threads), active_(threads) {
  workers_.reserve(threads);
  try {
    for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
  } catch (const std::system_error& error) {
    stop();
    fail(ErrorKind::out_of_memory, "cannot start {} threads ({}); ask for fewer", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  for (Lane& lane : lanes_) {
    lane.state.store(kStopping);
    lane.state.notify_one();
  }
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::dispatch(int tasks, const void* body, Call call) {
  const int threads = std::min(active_, tasks);
  if (threads <= 1) {
    for (int task = 0; task < tasks; ++task) call(body, task, 0);
    return;
  }
  taking_part_ = threads;
  body_ = body;
  call_ = call;
  for (int thread = 0; thread < threads; ++thread) {
    lanes_[thread].next_task.store(static_cast<int>(std::int64_t{tasks} * thread / threads),
                                   std::memory_order_relaxed);
    lanes_[thread].end_task = static_cast<int>(std::int64_t{tasks} * (thread + 1) / threads);
  }
  for (int thread = 1; thread < threads; ++thread) {
    lanes_[thread].state.store(kOffered);
    lanes_[thread].state.notify_one();
  }
  work(0);
  for (int thread = 1; thread < threads; ++thread) {
    // A worker that has lost its core to another program is not waited for.
    std::uint32_t offered = kOffered;
    lanes_[thread].state.compare_exchange_strong(offered, kIdle);
    while (spin_while(lanes_[thread].state, kWorking)) {
    }
  }
}

// A claim stalls the stream from memory, so claims start large, and shrink to keep the end even.
void ThreadPool::work(int thread) {
  for (int i = 0; i < taking_part_; ++i) {
    Lane& lane = lanes_[(thread + i) % taking_part_];
    const int end = lane.end_task;
    for (int left = 0; (left = end - lane.next_task.load(std::memory_order_relaxed)) > 0;) {
      const int claim = std::max(left / (i == 0 ? 2 : taking_part_), 1);
      const int first = lane.next_task.fetch_add(claim, std::memory_order_relaxed);
      for (int task = first; task < std::min(first + claim, end); ++task) call_(body_, task, thread);
    }
  }
}

void ThreadPool::serve(int thread) {
  // Signals are for the program's own threads.
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  std::atomic<std::uint32_t>& state = lanes_[thread].state;
  while (true) {
    const auto idle_since = std::chrono::steady_clock::now();
    while (spin_while(state, kIdle)) {
      if (std::chrono::steady_clock::now() - idle_since > kSpinTime) state.wait(kIdle);
    }
    std::uint32_t seen = kOffered;
    if (state.compare_exchange_strong(seen, kWorking)) {
      work(thread);
      state.store(kIdle, std::memory_order_release);
    } else if (seen == kStopping) {
      return;
    }
  }
}

}  // namespace octavo::base
