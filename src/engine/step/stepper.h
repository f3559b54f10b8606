#pragma once

#include <condition_variable>
#include <memory>
#include <stop_token>

#include "base/clock.h"
#include "engine/schedule/bookkeeping.h"
#include "engine/step/model_pass.h"
#include "engine/step/step_batch.h"

namespace octavo::engine {

// Runs a step for all queued jobs: draft, schedule, run, sample, commit. Every call is made with the lock
// held, and the stepper releases it while it drafts, runs a layer or samples.
//
// The forward pass can pause between layers, and any thread can then resume it. So the thread that is
// stepping can itself be cancelled without losing the work of the other jobs.
class Stepper {
 public:
  Stepper(Bookkeeping& books, std::unique_ptr<ModelPass> pass, int vocabulary_size, int hidden_size)
      : books_(books), pass_(std::move(pass)), batch_(vocabulary_size, hidden_size) {}

  // Whether a forward pass has started and not ended.
  bool is_mid_pass() const { return is_mid_pass_; }

  // Runs a new step, or the rest of a paused one, and returns true. It pauses and returns false after a stop
  // request, or when `readers` is above 0 after a layer. A failure goes to the jobs that it concerns, and
  // none of their new rows are committed. One thread calls it at a time.
  bool step(BookkeepingLock& lock, const std::stop_token& cancel, const int& readers) noexcept;

  // Takes a job out of the queue and out of the running step. Any thread may call it. If the job is drafting
  // or sampling, it waits for that to end.
  void withdraw(BookkeepingLock& lock, Job& job);

  void discard_outputs() { batch_.discard_outputs(); }  // Only between passes.

 private:
  // What a pass gave one job, from its sampling to its commit.
  struct Outcome {
    Job* job = nullptr;  // Null if it has left.
    Job::Outputs outputs;
    int own_rows = 0;  // So many leading rows are the sequence's own tokens, and any others are candidates.
    std::span<const int> accepted;
    std::exception_ptr error;
  };

  void remove_cancelled_jobs();
  void draft(BookkeepingLock& lock, const std::stop_token& cancel);
  void start_pass(BookkeepingLock& lock);
  bool is_worth_restarting() const;
  bool run_layer(BookkeepingLock& lock);
  void sample(BookkeepingLock& lock);
  void commit(std::size_t segment);
  bool has_state(std::size_t segment) const;
  bool is_pinned(const Job& job) const;

  Bookkeeping& books_;
  std::unique_ptr<ModelPass> pass_;
  StepBatch batch_;
  bool is_mid_pass_ = false;
  base::Clock::time_point pass_started_;

  // These jobs work without the lock, and cannot be withdrawn meanwhile.
  const Job* drafting_ = nullptr;
  std::vector<Outcome> outcomes_;  // By segment. It is empty except from sampling to the commit.
  std::condition_variable_any unpinned_;
  std::stop_source interrupt_draft_;
};

}  // namespace octavo::engine
