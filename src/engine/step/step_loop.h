#pragma once

#include <functional>
#include <optional>

#include "engine/step/stepper.h"

namespace octavo::engine {

// Lets any number of threads share one backend, with no thread of its own. One thread at a time owns the
// backend. A caller that waits for its jobs takes it when it is free and runs a step, which serves all the
// other jobs too. So a lone caller never switches threads, and a slow one holds nobody up.
class StepLoop {
 public:
  // Ownership of the backend outside a step, which is needed to touch KV bytes or to hand out pages.
  // Take it before the lock, never with the lock held.
  class KvAccess {
   public:
    // Only StepLoop makes one, while it holds the lock.
    explicit KvAccess(StepLoop& loop) : loop_(loop) { loop_.backend_is_owned_ = true; }
    KvAccess(const KvAccess&) = delete;
    KvAccess& operator=(const KvAccess&) = delete;
    ~KvAccess();

    backend::Backend& backend() const { return loop_.backend_; }

   private:
    StepLoop& loop_;
  };

  StepLoop(Bookkeeping& books, backend::Backend& backend, std::unique_ptr<ModelPass> pass,
           int vocabulary_size, int hidden_size, std::function<void()> between_steps)
      : books_(books),
        backend_(backend),
        stepper_(books, std::move(pass), vocabulary_size, hidden_size),
        between_steps_(std::move(between_steps)) {}

  // Returns when all the jobs are done, or within one layer of a stop request. If a job fails, it throws that
  // error. It calls `after_step` on this thread, with no lock held, after any steps and once at the end.
  void run(std::span<Job* const> jobs, const std::stop_token& cancel = {},
           const std::function<void()>& after_step = {});

  // Allows reading committed KV. It waits for at most one layer of a forward pass.
  KvAccess read_access();

  // Allows everything, and so waits for the end of a step. It gives nothing after a stop request.
  std::optional<KvAccess> write_access(const std::stop_token& cancel = {});

  void discard_outputs() { stepper_.discard_outputs(); }  // The caller must have write access.

 private:
  class QueuedJobs;

  bool may_step() const;
  void step(BookkeepingLock& lock, const std::stop_token& cancel);
  bool wait_for_step(BookkeepingLock& lock, std::span<Job* const> jobs, const std::stop_token& cancel,
                     std::uint64_t steps_seen);

  Bookkeeping& books_;
  backend::Backend& backend_;
  Stepper stepper_;
  std::function<void()> between_steps_;

  // The lock of `books_` guards the rest.
  std::condition_variable_any changed_;
  bool backend_is_owned_ = false;
  int waiting_readers_ = 0;
  int waiting_writers_ = 0;
  std::uint64_t finished_steps_ = 0;
};

}  // namespace octavo::engine
