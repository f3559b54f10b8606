#include "engine/step/stepper.h"

namespace octavo::engine {
namespace {

// A pass starts again without its cancelled jobs once they had this many times the rows of the others.
constexpr int kRestartRatio = 3;

}  // namespace

bool Stepper::step(BookkeepingLock& lock, const std::stop_token& cancel, const int& readers) noexcept {
  if (!is_mid_pass_) {
    remove_cancelled_jobs();
    draft(lock, cancel);
    if (cancel.stop_requested()) return false;
    books_.scheduler.plan();
  }
  while (run_layer(lock)) {
    if (cancel.stop_requested() || readers > 0) return false;
  }
  const double pass_ms = base::milliseconds_since(pass_started_);
  for (std::size_t segment = 0; segment < books_.scheduler.planned().size(); ++segment)
    sample_and_commit(lock, segment, pass_ms);
  return true;
}

void Stepper::withdraw(BookkeepingLock& lock, Job& job) {
  if (pinned_ == &job) interrupt_draft_.request_stop();
  unpinned_.wait(lock, [&] { return pinned_ != &job; });
  books_.scheduler.remove_job(job);
}

// A cancelled caller withdraws its own jobs, but it may be held up in a callback.
void Stepper::remove_cancelled_jobs() {
  for (std::size_t index = books_.scheduler.jobs().size(); index > 0; --index) {
    Job& job = as_job(*books_.scheduler.jobs()[index - 1]);
    if (job.cancel.stop_requested()) books_.scheduler.remove_job(job);
  }
}

// Runs `work` without the lock, and fails the job if it throws. The job cannot be withdrawn meanwhile.
template <class Work>
void Stepper::run_unlocked(BookkeepingLock& lock, Job& job, const Work& work) {
  pinned_ = &job;
  try {
    const Unlocked unlocked(lock);
    work();
  } catch (...) {
    books_.scheduler.fail_job(job, std::current_exception());
  }
  pinned_ = nullptr;
  unpinned_.notify_all();
}

// Jobs may come and go while the lock is released. One that is passed over runs this step without a draft.
void Stepper::draft(BookkeepingLock& lock, const std::stop_token& cancel) {
  for (std::size_t index = 0; index < books_.scheduler.jobs().size() && !cancel.stop_requested(); ++index) {
    Job& job = as_job(*books_.scheduler.jobs()[index]);
    if (!job.wants_draft()) continue;
    try {
      if (interrupt_draft_.stop_requested()) interrupt_draft_ = std::stop_source();
    } catch (const std::bad_alloc&) {
      return;  // The step goes on without drafts.
    }
    run_unlocked(lock, job, [&] {
      // A drafter's prefill can take long, and it must end if either this thread or the job is cancelled.
      const std::stop_callback on_cancel(cancel, [this] { interrupt_draft_.request_stop(); });
      job.draft(interrupt_draft_.get_token());
    });
  }
}

void Stepper::start_pass(BookkeepingLock& lock) {
  books_.scheduler.erase_removed_from_plan();
  is_mid_pass_ = !books_.scheduler.planned().empty();
  if (!is_mid_pass_) return;
  pass_started_ = base::Clock::now();
  batch_.build(books_.scheduler);
  pass_->prepare(batch_.batch(), books_.scheduler.planned());
  const Unlocked unlocked(lock);
  pass_->start(batch_.holdings());
}

// The rows of a job that has left stay in the pass, and write to pages that it has released. That is
// harmless, because no page is handed out before the pass ends.
bool Stepper::is_worth_restarting() const {
  int wanted_rows = 0;
  for (const PlannedJob& planned : books_.scheduler.planned()) {
    if (planned.job != nullptr) wanted_rows += planned.demand.rows;
  }
  return batch_.rows() - wanted_rows >= kRestartRatio * wanted_rows;
}

// Returns whether more layers are to come.
bool Stepper::run_layer(BookkeepingLock& lock) {
  try {
    remove_cancelled_jobs();
    if (!is_mid_pass_ || is_worth_restarting()) start_pass(lock);
    if (!is_mid_pass_) return false;
    const bool is_complete = [&] {
      const Unlocked unlocked(lock);
      return pass_->advance();
    }();
    is_mid_pass_ = !is_complete;
  } catch (...) {
    is_mid_pass_ = false;
    for (const PlannedJob& planned : books_.scheduler.planned()) {
      if (planned.job != nullptr) books_.scheduler.fail_job(*planned.job, std::current_exception());
    }
  }
  return is_mid_pass_;
}

void Stepper::sample_and_commit(BookkeepingLock& lock, std::size_t segment, double pass_ms) {
  Schedulable* const planned = books_.scheduler.planned()[segment].job;
  if (planned == nullptr) return;
  Job& job = as_job(*planned);
  const Job::Outputs outputs = batch_.outputs(segment, job.sequence, pass_ms);
  const int own_rows = std::min(static_cast<int>(outputs.rows.size()), job.sequence.size() - outputs.past);
  const int snapshot_at = books_.scheduler.planned()[segment].demand.snapshot_at;
  const backend::Segment& rows = batch_.batch().segments[segment];
  const bool has_state = books_.cache.states().is_used() && rows.state.rows > 0;
  job.replayed_rows += outputs.past - rows.past;
  std::span<const int> accepted;
  run_unlocked(lock, job, [&] {
    batch_.check_numbers(segment);
    if (outputs.rows.empty()) return;
    job.consume(outputs);
    accepted = job.accepted_draft();
    if (has_state && !accepted.empty()) pass_->accept_candidates(segment, accepted);
  });
  if (!job.queued) return;
  try {
    commit(job.sequence, segment, outputs.stored, outputs.past - rows.past + own_rows, accepted);
    const int state_end = rows.past + rows.state.rows + static_cast<int>(accepted.size());
    if (has_state) books_.cache.states().commit(job.sequence, state_end, state_end == snapshot_at);
    if (job.done) books_.scheduler.remove_job(job, job.keeps_reserved_slots());
  } catch (...) {
    books_.scheduler.fail_job(job, std::current_exception());
  }
}

// The first `own_rows` rows were the sequence's own tokens, and any others were candidates.
void Stepper::commit(cache::KvSequence& sequence, std::size_t segment, int stored, int own_rows,
                     std::span<const int> accepted) {
  books_.cache.commit(sequence, stored);
  int last_row = own_rows - 1;
  if (!accepted.empty()) {
    books_.cache.keep_branch(sequence, accepted);
    books_.cache.commit(sequence, stored + static_cast<int>(accepted.size()));
    last_row = own_rows + accepted.back();
  }
  if (last_row >= 0) pass_->after_commit(segment, last_row, sequence);
}

}  // namespace octavo::engine
