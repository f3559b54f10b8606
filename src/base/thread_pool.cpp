#include "base/thread_pool.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "base/os/signals.h"
#include "base/os/system.h"
#include "base/os/wait.h"

namespace octavo::base {
namespace {

constexpr int kSpinsPerYield = 256;
constexpr double kIdleSpinMs = 2;  // Longer than the gap between scheduler steps.

// The caller waits this long for a claimed task, or longer in a long loop, before it supposes that the task's
// thread has lost its core. It then sleeps, so that the system can give that thread the caller's core.
constexpr double kMinPatienceMs = 0.1;

// Each claim of tasks stalls the reads from memory. So claims start large, and shrink so that the threads
// finish together. A core with a third of the others' speed ends its first claim when they end their shares.
constexpr int kClaimDivisor = 3;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

ThreadPool::Turn::Turn(ThreadPool& pool)
    : pool_(pool),
      is_nested_(pool.turn_holder_.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
  if (is_nested_) return;
  const std::uint32_t ticket = pool.next_ticket_++;
  for (std::uint32_t served = pool.served_ticket_; served != ticket; served = pool.served_ticket_)
    sleep_while(pool.served_ticket_, served);
  pool.turn_holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
}

ThreadPool::Turn::~Turn() {
  if (is_nested_) return;
  pool_.turn_holder_.store({}, std::memory_order_relaxed);
  if (++pool_.served_ticket_ != pool_.next_ticket_) wake_sleepers(pool_.served_ticket_);
}

ThreadPool::ThreadPool(int threads, Topology topology)
    : topology_(std::move(topology)),
      nodes_(topology_.nodes_of(threads)),
      spins_(threads > allowed_processors() ? 1 : kSpinsPerYield),
      shares_(threads),
      active_(threads) {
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
  is_stopping_ = true;
  for (int thread = 1; thread < size(); ++thread) wake(thread);
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::place(std::span<const std::byte> memory, int threads) const {
  if (nodes_.front() == nodes_.back()) return;
  const auto offset_of = [&](int thread) { return memory.size() * thread / threads; };
  for (int first = 0, end = 0; first < threads; first = end) {
    while (end < threads && nodes_[end] == nodes_[first]) ++end;
    topology_.move_to_node(memory.first(offset_of(end)).subspan(offset_of(first)), nodes_[first]);
  }
}

void ThreadPool::interleave(std::span<const std::byte> memory) const {
  if (nodes_.front() != nodes_.back()) topology_.interleave(memory);
}

// Spins briefly, and returns whether the condition is met. If not, it yields, for when there are more threads
// than cores.
template <class Condition>
bool ThreadPool::spin_until(const Condition& is_met) const {
  for (int i = 0; i < spins_; ++i) {
    if (is_met()) return true;
    relax();
  }
  std::this_thread::yield();
  return false;
}

// Whoever meets the condition calls `wake` afterwards. It may return early.
template <class Condition>
void ThreadPool::sleep_until(int thread, const Condition& is_met) {
  std::atomic<std::uint32_t>& is_asleep = shares_[thread].is_asleep;
  is_asleep = 1;
  ++sleepers_;
  if (!is_met()) sleep_while(is_asleep, 1);
  is_asleep = 0;
  --sleepers_;
}

void ThreadPool::wake(int thread) {
  std::atomic<std::uint32_t>& is_asleep = shares_[thread].is_asleep;
  if (is_asleep == 0) return;
  is_asleep = 0;
  wake_sleepers(is_asleep);
}

void ThreadPool::dispatch(int tasks, const void* body, Call call) {
  if (tasks == 1) return call(body, 0, 0);
  const Turn turn(*this);
  const int threads = std::min(active_, tasks);
  if (threads <= 1) {
    for (int task = 0; task < tasks; ++task) call(body, task, 0);
    return;
  }
  const Clock::time_point started = Clock::now();
  const TaskNumber first = end_.load(std::memory_order_relaxed);
  const Loop loop{first, first + tasks, threads};
  body_ = body;
  call_ = call;
  first_.store(first, std::memory_order_relaxed);
  loop_threads_.store(threads, std::memory_order_release);
  end_ = loop.end;
  for (int thread = 1; thread < threads && sleepers_ > 0; ++thread) wake(thread);
  take_part(loop, 0);
  wait_for_tasks(loop, started);
  shared_loops_.store(shared_loops() + 1, std::memory_order_relaxed);
  shared_ms_.store(shared_ms() + milliseconds_since(started), std::memory_order_relaxed);
}

// Runs the share's tasks until all are claimed, and returns how many it ran.
ThreadPool::TaskNumber ThreadPool::run_share(const Loop& loop, int share, int thread) {
  std::atomic<TaskNumber>& claimed = shares_[share].claimed;
  const TaskNumber start = loop.start_of(share), end = loop.start_of(share + 1);
  TaskNumber done = 0;
  for (TaskNumber seen = claimed.load(std::memory_order_relaxed); seen < end;) {
    const TaskNumber first = std::max(seen, start);
    const TaskNumber after = first + std::max<TaskNumber>((end - first) / kClaimDivisor, 1);
    if (!claimed.compare_exchange_weak(seen, after, std::memory_order_relaxed)) continue;
    for (TaskNumber task = first; task < after; ++task)
      call_(body_, static_cast<int>(task - loop.first), thread);
    done += after - first;
    seen = after;
  }
  return done;
}

// After its own share, a thread helps with those at a distance of 1, 2, 4 and so on. Looking at all of them
// would cost a cache miss for each pair of threads.
void ThreadPool::take_part(const Loop& loop, int thread) {
  TaskNumber done = run_share(loop, thread, thread);
  for (int distance = 1; distance < loop.threads; distance *= 2)
    done += run_share(loop, (thread + distance) % loop.threads, thread);
  report_finished(loop, done);
}

void ThreadPool::report_finished(const Loop& loop, TaskNumber tasks) {
  if (tasks > 0 && (finished_ += tasks) == loop.end) wake(0);
}

void ThreadPool::wait_for_tasks(const Loop& loop, Clock::time_point started) {
  const auto is_finished = [&] { return finished_ == loop.end; };
  if (spin_until(is_finished)) return;
  // A share may be left over if its thread and all its helpers are absent.
  for (int share = 1; share < loop.threads; ++share) report_finished(loop, run_share(loop, share, 0));
  const double worked_ms = milliseconds_since(started);
  while (!spin_until(is_finished)) {
    if (milliseconds_since(started) > worked_ms + std::max(kMinPatienceMs, worked_ms / 8))
      sleep_until(0, is_finished);
  }
}

void ThreadPool::worker_main(int thread) {
  block_signals_on_this_thread();
  topology_.bind_thread(nodes_[thread]);
  TaskNumber seen = 0;
  const auto has_news = [&] { return end_ != seen || is_stopping_; };
  for (Clock::time_point idle_since = Clock::now(); !is_stopping_;) {
    if (milliseconds_since(idle_since) > kIdleSpinMs) sleep_until(thread, has_news);
    if (!spin_until(has_news)) continue;
    // If the next loop is being written already, this order of reads gives a loop without tasks.
    seen = end_;
    const int threads = loop_threads_.load(std::memory_order_acquire);
    const Loop loop{first_.load(std::memory_order_relaxed), seen, threads};
    if (thread >= threads) continue;
    if (loop.first < loop.end) take_part(loop, thread);
    idle_since = Clock::now();
  }
}

}  // namespace octavo::base
