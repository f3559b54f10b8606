#include "base/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>

#include "base/fail.h"
#include "base/os/signals.h"

namespace octavo::base {
namespace {

// A share's state. The caller offers a loop; the worker takes it, or the caller withdraws it.
enum : std::uint32_t { kIdle, kOffered, kWorking, kStopping };

constexpr int kSpinsPerYield = 1024;
constexpr auto kSpinTime = std::chrono::milliseconds(2);  // Longer than the gap between scheduler steps.

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Spins briefly, and returns whether `flag` still equals `value`. It then yields, for when there are more
// threads than cores.
bool spin_while(const std::atomic<std::uint32_t>& flag, std::uint32_t value) {
  for (int i = 0; i < kSpinsPerYield; ++i) {
    if (flag.load(std::memory_order_acquire) != value) return false;
    relax();
  }
  std::this_thread::yield();
  return true;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(threads), active_(threads) {
  workers_.reserve(threads);
  try {
    for (int thread = 1; thread < threads; ++thread)
      workers_.emplace_back([this, thread] { worker_main(thread); });
  } catch (const std::system_error& error) {
    stop();
    fail(ErrorKind::out_of_memory, "cannot start {} threads ({}); ask for fewer", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  for (Share& share : shares_) {
    share.state.store(kStopping);
    share.state.notify_one();
  }
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::dispatch(int tasks, const void* body, Call call) {
  const int threads = std::min(active_, tasks);
  if (threads <= 1) {
    for (int task = 0; task < tasks; ++task) call(body, task, 0);
    return;
  }
  loop_threads_ = threads;
  body_ = body;
  call_ = call;
  for (int thread = 0; thread < threads; ++thread) {
    shares_[thread].next_task.store(static_cast<int>(std::int64_t{tasks} * thread / threads),
                                    std::memory_order_relaxed);
    shares_[thread].end_task = static_cast<int>(std::int64_t{tasks} * (thread + 1) / threads);
  }
  for (int thread = 1; thread < threads; ++thread) {
    shares_[thread].state.store(kOffered);
    shares_[thread].state.notify_one();
  }
  run_tasks(0);
  for (int thread = 1; thread < threads; ++thread) {
    // A worker that has lost its core to another program is not waited for.
    std::uint32_t offered = kOffered;
    shares_[thread].state.compare_exchange_strong(offered, kIdle);
    while (spin_while(shares_[thread].state, kWorking)) {
    }
  }
}

// Each atomic claim of tasks stalls the reads from memory. So claims start large, and shrink so that the
// threads finish together.
void ThreadPool::run_tasks(int thread) {
  for (int i = 0; i < loop_threads_; ++i) {
    Share& share = shares_[(thread + i) % loop_threads_];
    const int end = share.end_task;
    for (int left = 0; (left = end - share.next_task.load(std::memory_order_relaxed)) > 0;) {
      const int claim = std::max(left / (i == 0 ? 2 : loop_threads_), 1);
      const int first = share.next_task.fetch_add(claim, std::memory_order_relaxed);
      for (int task = first; task < std::min(first + claim, end); ++task) call_(body_, task, thread);
    }
  }
}

void ThreadPool::worker_main(int thread) {
  block_signals_on_this_thread();
  std::atomic<std::uint32_t>& state = shares_[thread].state;
  while (true) {
    const auto idle_since = std::chrono::steady_clock::now();
    while (spin_while(state, kIdle)) {
      if (std::chrono::steady_clock::now() - idle_since > kSpinTime) state.wait(kIdle);
    }
    std::uint32_t seen = kOffered;
    if (state.compare_exchange_strong(seen, kWorking)) {
      run_tasks(thread);
      state.store(kIdle, std::memory_order_release);
    } else if (seen == kStopping) {
      return;
    }
  }
}

}  // namespace octavo::base
