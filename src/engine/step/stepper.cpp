#include "engine/step/stepper.h"

namespace octavo::engine {
namespace {

// A pass starts again without its cancelled jobs once they had this many times the rows of the others.
constexpr int kRestartRatio = 3;

template <class Work>
std::exception_ptr error_of(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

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
  sample(lock);
  for (std::size_t segment = 0; segment < outcomes_.size(); ++segment) commit(segment);
  outcomes_.clear();
  unpinned_.notify_all();
  return true;
}

bool Stepper::is_pinned(const Job& job) const {
  return drafting_ == &job || std::ranges::count(outcomes_, &job, &Outcome::job) > 0;
}

void Stepper::withdraw(BookkeepingLock& lock, Job& job) {
  if (drafting_ == &job) interrupt_draft_.request_stop();
  unpinned_.wait(lock, [&] { return !is_pinned(job); });
  books_.scheduler.remove_job(job);
}

// A cancelled caller withdraws its own jobs, but it may be held up in a callback.
void Stepper::remove_cancelled_jobs() {
  for (std::size_t index = books_.scheduler.jobs().size(); index > 0; --index) {
    Job& job = as_job(*books_.scheduler.jobs()[index - 1]);
    if (job.cancel.stop_requested()) books_.scheduler.remove_job(job);
  }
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
    drafting_ = &job;
    const std::exception_ptr error = error_of([&] {
      const Unlocked unlocked(lock);
      // A drafter's prefill can take long, and it must end if either this thread or the job is cancelled.
      const std::stop_callback on_cancel(cancel, [this] { interrupt_draft_.request_stop(); });
      job.draft(interrupt_draft_.get_token());
    });
    if (error) books_.scheduler.fail_job(job, error);
    drafting_ = nullptr;
    unpinned_.notify_all();
  }
}

void Stepper::start_pass(BookkeepingLock& lock) {
  books_.scheduler.erase_removed_from_plan();
  is_mid_pass_ = !books_.scheduler.planned().empty();
  if (!is_mid_pass_) return;
  pass_started_ = base::Clock::now();
  outcomes_.reserve(books_.scheduler.planned().size());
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
      return batch_.advance_pictures() && pass_->advance();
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

bool Stepper::has_state(std::size_t segment) const {
  return books_.cache.states().is_used() && batch_.batch().segments[segment].state.rows > 0;
}

void Stepper::sample(BookkeepingLock& lock) {
  const double pass_ms = base::milliseconds_since(pass_started_);
  const auto has_job = [](const PlannedJob& planned) { return planned.job != nullptr; };
  if (std::ranges::none_of(books_.scheduler.planned(), has_job)) return;  // The pass may never have started.
  for (const PlannedJob& planned : books_.scheduler.planned()) {
    const std::size_t segment = outcomes_.size();
    Outcome& outcome = outcomes_.emplace_back();
    if (!has_job(planned)) continue;
    Job& job = as_job(*planned.job);
    const Job::Outputs outputs = batch_.outputs(segment, job.sequence, pass_ms);
    outcome = {&job, outputs,
               std::min(static_cast<int>(outputs.rows.size()), job.sequence.size() - outputs.past)};
    job.replayed_rows += outputs.past - batch_.batch().segments[segment].past;
  }

  const Unlocked unlocked(lock);
  const auto consume = [&](int segment, int /*thread*/) {
    Outcome& outcome = outcomes_[segment];
    if (outcome.job == nullptr) return;
    outcome.error = error_of([&] {
      batch_.check_numbers(segment);
      if (!outcome.outputs.rows.empty()) outcome.job->consume(outcome.outputs);
    });
  };
  const int segments = static_cast<int>(outcomes_.size());
  if (base::ThreadPool* pool = pass_->pool()) {
    pool->run(segments, consume);
  } else {
    for (int segment = 0; segment < segments; ++segment) consume(segment, 0);
  }
  for (int segment = 0; segment < segments; ++segment) {
    Outcome& outcome = outcomes_[segment];
    if (outcome.job == nullptr || outcome.error || outcome.outputs.rows.empty()) continue;
    outcome.error = error_of([&] {
      outcome.job->learn(outcome.outputs);
      outcome.accepted = outcome.job->accepted_draft();
      if (!outcome.accepted.empty() && has_state(segment))
        pass_->accept_candidates(segment, outcome.accepted);
    });
  }
}

void Stepper::commit(std::size_t segment) {
  const Outcome& outcome = outcomes_[segment];
  if (outcome.job == nullptr || !outcome.job->queued) return;
  Job& job = *outcome.job;
  if (outcome.error) return books_.scheduler.fail_job(job, outcome.error);
  const backend::Segment& rows = batch_.batch().segments[segment];
  const int accepted = static_cast<int>(outcome.accepted.size());
  try {
    books_.cache.commit(job.sequence, outcome.outputs.stored);
    int last_row = outcome.outputs.past - rows.past + outcome.own_rows - 1;
    if (accepted > 0) {
      books_.cache.keep_branch(job.sequence, outcome.accepted);
      books_.cache.commit(job.sequence, outcome.outputs.stored + accepted);
      last_row += 1 + outcome.accepted.back();
    }
    if (last_row >= 0) pass_->after_commit(segment, last_row, job.sequence);
    const int state_end = rows.past + rows.state.rows + accepted;
    const bool is_snapshot = state_end == books_.scheduler.planned()[segment].demand.snapshot_at;
    if (has_state(segment)) books_.cache.states().commit(job.sequence, state_end, is_snapshot);
    if (job.done) books_.scheduler.remove_job(job, job.keeps_reserved_slots());
  } catch (...) {
    books_.scheduler.fail_job(job, std::current_exception());
  }
}

}  // namespace octavo::engine
