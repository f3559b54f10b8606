#include "engine/step/step_loop.h"

namespace octavo::engine {

// Withdraws a call's jobs when the call ends, however it ends. The lock is held at both times.
class StepLoop::QueuedJobs {
 public:
  QueuedJobs(Stepper& stepper, BookkeepingLock& lock, std::span<Job* const> jobs)
      : stepper_(stepper), lock_(lock), jobs_(jobs) {}
  QueuedJobs(const QueuedJobs&) = delete;
  QueuedJobs& operator=(const QueuedJobs&) = delete;
  ~QueuedJobs() {
    for (Job* job : jobs_) stepper_.withdraw(lock_, *job);
  }

 private:
  Stepper& stepper_;
  BookkeepingLock& lock_;
  std::span<Job* const> jobs_;
};

StepLoop::KvAccess::~KvAccess() {
  const std::lock_guard guard(loop_.books_);
  loop_.backend_is_owned_ = false;
  loop_.changed_.notify_all();
}

// Readers and writers go first, since each needs the backend for about one page copy. A writer cannot start
// before a paused pass has ended.
bool StepLoop::may_step() const {
  return !backend_is_owned_ && waiting_readers_ == 0 && (waiting_writers_ == 0 || stepper_.is_mid_pass());
}

void StepLoop::step(BookkeepingLock& lock, const std::stop_token& cancel) {
  backend_is_owned_ = true;
  if (stepper_.step(lock, cancel, waiting_readers_)) ++finished_steps_;
  backend_is_owned_ = false;
  changed_.notify_all();
}

// Waits for a step after `steps_seen`, and runs it if no other thread does. Returns false if the call is
// over.
bool StepLoop::wait_for_step(BookkeepingLock& lock, std::span<Job* const> jobs, const std::stop_token& cancel,
                             std::uint64_t steps_seen) {
  const auto has_stepped = [&] { return finished_steps_ != steps_seen; };
  while (!cancel.stop_requested() && !has_stepped()) {
    if (may_step()) {
      step(lock, cancel);
    } else {
      changed_.wait(lock, cancel, [&] { return has_stepped() || may_step(); });
    }
  }
  for (const Job* job : jobs) {
    if (job->error) std::rethrow_exception(job->error);
  }
  return !cancel.stop_requested() && std::ranges::any_of(jobs, &Job::queued);
}

void StepLoop::run(std::span<Job* const> jobs, const std::stop_token& cancel,
                   const std::function<void()>& after_step) {
  {
    BookkeepingLock lock(books_);
    const QueuedJobs queued(stepper_, lock, jobs);
    for (Job* job : jobs) {
      job->cancel = cancel;
      books_.scheduler.add_job(*job);
    }
    for (std::uint64_t steps_seen = finished_steps_; wait_for_step(lock, jobs, cancel, steps_seen);) {
      steps_seen = finished_steps_;
      const Unlocked unlocked(lock);
      if (after_step) after_step();
      if (between_steps_) between_steps_();
    }
  }
  if (after_step) after_step();
}

StepLoop::KvAccess StepLoop::read_access() {
  BookkeepingLock lock(books_);
  ++waiting_readers_;
  changed_.wait(lock, [&] { return !backend_is_owned_; });
  --waiting_readers_;
  return KvAccess(*this);
}

std::optional<StepLoop::KvAccess> StepLoop::write_access(const std::stop_token& cancel) {
  BookkeepingLock lock(books_);
  const auto is_free = [&] { return !backend_is_owned_ && !stepper_.is_mid_pass(); };
  ++waiting_writers_;
  while (!cancel.stop_requested() && !is_free()) {
    // The callers of a paused pass may all be busy in their callbacks, so this thread helps to finish it.
    if (may_step()) {
      step(lock, cancel);
    } else {
      changed_.wait(lock, cancel, [&] { return is_free() || may_step(); });
    }
  }
  --waiting_writers_;
  if (!cancel.stop_requested()) return std::optional<KvAccess>(std::in_place, *this);
  changed_.notify_all();
  return std::nullopt;
}

}  // namespace octavo::engine
