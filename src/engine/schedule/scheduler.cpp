#include "engine/schedule/scheduler.h"

#include <tuple>
#include <utility>

#include "base/fail.h"

namespace octavo::engine {
namespace {

int limit_or_all(int rows) { return rows > 0 ? rows : std::numeric_limits<int>::max(); }

bool is_prefill(const Demand& demand) { return demand.stage == backend::Stage::prefill; }

// Rows that see each other run together. A chunk that would divide them ends before them, or after them if it
// has no other rows.
int round_to_whole_ranges(const cache::KvSequence& sequence, int past, int rows) {
  const cache::SlotRange* range = rows > 0 ? sequence.range_cut_by(past + rows) : nullptr;
  if (range == nullptr) return rows;
  return (range->begin > past ? range->begin : range->end) - past;
}

}  // namespace

Scheduler::Scheduler(cache::Cache& cache, int prefill_rows, int generate_rows, std::vector<Token> end_tokens)
    : cache_(cache),
      prefill_rows_(limit_or_all(prefill_rows)),
      generate_rows_(limit_or_all(generate_rows)),
      end_tokens_(std::move(end_tokens)) {}

void Scheduler::remove_sequence(SequenceId sequence) {
  cache_.truncate(*sequence, 0);
  sequences_.erase(sequence);
}

void Scheduler::add_job(Schedulable& job) {
  planned_.reserve(jobs_.size() + 1);  // So that planning cannot run out of memory here.
  jobs_.push_back(&job);
  job.queued = true;
  job.sequence.has_job = true;
}

void Scheduler::remove_job(Schedulable& job, bool keeps_reserved_slots) {
  if (!std::exchange(job.queued, false)) return;
  job.sequence.has_job = false;
  std::erase(jobs_, &job);
  for (PlannedJob& planned : planned_) {
    if (planned.job == &job) planned.job = nullptr;
  }
  if (!keeps_reserved_slots) cache_.end_writing(job.sequence);
  cache_.states().end_writing(job.sequence);
  cache_.windows().mark_message_end(job.sequence, job.sequence.stored);
}

void Scheduler::fail_job(Schedulable& job, std::exception_ptr error) {
  job.error = std::move(error);
  remove_job(job);
}

void Scheduler::erase_removed_from_plan() {
  std::erase_if(planned_, [](const PlannedJob& planned) { return planned.job == nullptr; });
}

// Idle sequences go first, and then the jobs from `first_victim` on, the youngest first. A preempted
// sequence's pages stay in the prefix tree until they are evicted, so it may well get them back.
bool Scheduler::preempt_one(const cache::KvSequence& spared, std::size_t first_victim, VictimSearch& search) {
  const auto preempt = [&](cache::KvSequence& sequence) {
    if (&sequence == &spared || sequence.pages.empty() || sequence.is_reordered()) return false;
    cache_.truncate(sequence, 0);
    return true;
  };
  while (search.next_sequence != sequences_.end()) {
    cache::KvSequence& sequence = *search.next_sequence++;
    // An idle sequence that is still writing holds the candidates of Sequence::append_tree.
    if (!sequence.has_job && !sequence.pinned && !sequence.writing && preempt(sequence)) return true;
  }
  while (search.jobs_left > first_victim) {
    if (preempt(jobs_[--search.jobs_left]->sequence)) return true;
  }
  return false;
}

void Scheduler::preempt_idle_sequences() {
  const cache::KvSequence none;
  VictimSearch search = begin_victim_search();
  while (preempt_one(none, jobs_.size(), search)) {
  }
}

// Whether a job that is already in this step will compute the very token that this one needs next.
bool Scheduler::waits_for_shared_prefix(const Schedulable& job, const Demand& demand) const {
  const cache::KvSequence& sequence = job.sequence;
  if (!is_prefill(demand) || !sequence.is_shareable || sequence.is_reordered() ||
      sequence.stored == sequence.size())
    return false;
  const std::span<const Token> needed = std::span(sequence.tokens).first(sequence.stored + 1);
  return std::ranges::any_of(planned_, [&](const PlannedJob& planned) {
    const cache::KvSequence& other = planned.job->sequence;
    // Prompts that differ often share a long start, so the last token is compared first.
    return !other.is_reordered() && other.stored <= sequence.stored && other.size() > sequence.stored &&
           other.tokens[sequence.stored] == needed.back() &&
           other.salt.pages_in_common(sequence.salt) > sequence.stored / cache_.page_tokens() &&
           std::ranges::mismatch(needed, other.tokens).in1 == needed.end();
  });
}

void Scheduler::protect_windows_in_use() {
  for (const Schedulable* job : jobs_) {
    const cache::KvSequence& sequence = job->sequence;
    const int past = sequence.writes_states ? sequence.state.position : job->demand().past;
    cache_.windows().protect(sequence, std::min(past, sequence.stored));
  }
  for (const cache::KvSequence& sequence : sequences_) {
    if (sequence.pinned || sequence.writing || sequence.is_reordered() || sequence.needs_all_windows)
      cache_.windows().protect(sequence, sequence.pinned ? 0 : sequence.stored);
  }
}

bool Scheduler::reserve(cache::KvSequence& sequence, int slots, int past, int end) {
  const bool was_writing = sequence.writing;
  if (!cache_.reserve(sequence, slots)) return false;
  const auto protect_others = [this] { protect_windows_in_use(); };
  if (cache_.windows().reserve(sequence, std::min(past, sequence.stored), end, protect_others)) return true;
  if (!was_writing) cache_.end_writing(sequence);
  return false;
}

// Returns the position of the first row that must run. Recurrent layers can go on only from a state, so for
// them it gives the sequence the nearest one.
int Scheduler::restore_first_row(Schedulable& job) {
  if (!cache_.states().is_used()) return job.demand().past;
  cache_.states().restore(job.sequence, job.demand().past);
  return job.sequence.state.position;
}

// Finds where the job can resume, and returns its demand from there. It takes its cached prefix, and gives up
// the slots that are useless because sliding-window KV before them was evicted.
Demand Scheduler::resume(Schedulable& job) {
  cache::KvSequence& sequence = job.sequence;
  if (sequence.stored == 0) job.rebuilds_window = false;
  if (!job.rebuilds_window && (job.last_served == 0 || is_prefill(job.demand())))
    cache_.reuse_prefix(sequence);
  while (true) {
    const int usable = cache_.windows().usable_slots(sequence, restore_first_row(job));
    if (usable == sequence.stored) break;
    cache_.truncate(sequence, usable);
    job.rebuilds_window = true;
  }
  Demand demand = cache_.states().is_used() ? from_state(job, job.demand()) : job.demand();
  if (demand.divisible) demand.rows = std::min(demand.rows, cache_.windows().max_rows());
  return demand;
}

// The rows between the sequence's state and the job's own run again, with the KV that they have. A chunk ends
// wherever a snapshot is wanted.
Demand Scheduler::from_state(Schedulable& job, Demand demand) {
  cache::KvSequence& sequence = job.sequence;
  const int first_own = demand.past, page_tokens = cache_.page_tokens();
  if (const int gap = first_own - sequence.state.position; gap > 0) {
    const int own_rows = is_prefill(demand) && demand.divisible ? demand.rows : 0;
    demand = {sequence.state.position, gap + own_rows, demand.slots, backend::Stage::prefill, true, gap};
  }
  if (job.last_served == 0) job.snapshots = {sequence.tokens, end_tokens_, page_tokens};
  if (is_prefill(demand)) demand.snapshot_at = job.snapshots.next_after(demand.past, first_own);
  // While decoding, the accepted draft must not pass the end of a page, where the next turn will resume.
  const int end = is_prefill(demand) ? demand.snapshot_at : (demand.past / page_tokens + 1) * page_tokens;
  if (demand.divisible) demand.rows = std::min(demand.rows, end - demand.past);
  return demand;
}

// Returns false if the job must wait for pages. It reserves pages for all its tokens at once, so that two
// long prompts never starve each other halfway.
bool Scheduler::admit(std::size_t index, VictimSearch& search) {
  Schedulable& job = *jobs_[index];
  cache::KvSequence& sequence = job.sequence;
  const Demand demand = resume(job);
  if (waits_for_shared_prefix(job, demand)) return true;

  // A chunk of prefill may grow by up to a page, in round_to_sparse_blocks.
  int max_rows =
      is_prefill(demand) ? std::min(demand.rows, prefill_rows_) + cache_.page_tokens() : demand.rows;
  if (const cache::SlotRange* range = sequence.range_cut_by(demand.past + 1))
    max_rows = std::max(max_rows, range->end - demand.past);
  const auto attempt = [&] {
    return reserve(sequence, demand.slots, demand.past, demand.past + max_rows) &&
           cache_.states().reserve(sequence);
  };
  // Nothing will free pages for the first job of a step, so it may take all, and fails if that is too few.
  const bool is_first = planned_.empty();
  if ((is_first || cache_.states().has_room_for(sequence)) &&
      preempt_until(attempt, sequence, index + 1, is_first, search)) {
    if (is_prefill(demand)) cache_.windows().mark_message_end(sequence, sequence.size());
    if (demand.snapshot_at > 0 && demand.snapshot_at < sequence.size())
      cache_.windows().mark_message_end(sequence, demand.snapshot_at);
    planned_.push_back({&job, demand});
    return true;
  }
  if (is_first) refuse_for_lack_of_pages(demand.slots);
  if (!sequence.is_reordered()) cache_.truncate(sequence, 0);
  return false;
}

void Scheduler::refuse_for_lack_of_pages(int slots) const {
  std::string window_note;
  if (cache_.windows().evicts()) {
    window_note = fmt::format(" ({} in its sliding-window layers, where a reordered sequence must fit whole)",
                              cache_.windows().capacity() * cache_.page_tokens());
  }
  fail(ErrorKind::out_of_memory,
       "the cache holds {} tokens{}, and has no room for these {} beside the sequences that cannot be "
       "recomputed (reordered, or with a tree pending); reset those, or raise cache_memory",
       cache_.capacity_tokens(), window_note, slots);
}

// Sparse attention works on whole blocks, and a block is a page. A chunk that would end inside a sparse block
// ends before it, or after it if it has no other rows.
int Scheduler::round_to_sparse_blocks(const PlannedJob& planned) const {
  const int block = cache_.page_tokens();
  const int past = planned.demand.past;
  const int end = past + planned.demand.rows;
  if (end == past || (end - 1) / block >= planned.job->sequence.sparse_end / block) return end - past;
  return std::max(end / block, past / block + 1) * block - past;
}

// Decoding jobs get rows in round-robin order. Prefills divide their rows evenly, and what a short one leaves
// goes to the longer ones.
void Scheduler::divide_rows() {
  const auto prefills = [](const PlannedJob& planned) { return is_prefill(planned.demand); };
  std::ranges::sort(planned_, {}, [&](const PlannedJob& planned) {
    return std::tuple(prefills(planned), prefills(planned) ? planned.demand.rows : 0,
                      planned.job->last_served);
  });
  int prefill_jobs_left = static_cast<int>(std::ranges::count_if(planned_, prefills));
  int prefill_rows_left = prefill_rows_;
  int generate_rows_left = generate_rows_;
  for (PlannedJob& planned : planned_) {
    int& rows_left = prefills(planned) ? prefill_rows_left : generate_rows_left;
    const int allowed = prefills(planned) ? std::max(rows_left / prefill_jobs_left--, 1) : rows_left;
    int& rows = planned.demand.rows;
    if (rows_left <= 0) {
      rows = 0;
    } else if (planned.demand.divisible) {
      rows = std::min(rows, allowed);
    }
    rows = round_to_whole_ranges(planned.job->sequence, planned.demand.past, round_to_sparse_blocks(planned));
    rows_left -= rows;
    if (rows > 0) planned.job->last_served = ++served_;
  }
  std::erase_if(planned_, [](const PlannedJob& planned) { return planned.demand.rows == 0; });
}

void Scheduler::plan() {
  planned_.clear();
  // Once a job waits for pages, later jobs may go on with what they have reserved, but none may start.
  bool earlier_job_waits = false;
  VictimSearch search = begin_victim_search();
  for (std::size_t index = 0; index < jobs_.size();) {
    try {
      const bool may_run =
          !earlier_job_waits || jobs_[index]->sequence.writing || jobs_[index]->sequence.writes_states;
      if (may_run && !admit(index, search)) earlier_job_waits = true;
      ++index;
    } catch (...) {
      fail_job(*jobs_[index], std::current_exception());
      search = begin_victim_search();  // The failed job's sequence has become idle.
    }
  }
  divide_rows();
}

void Scheduler::check() const {
  std::vector<const cache::KvSequence*> all;
  for (const cache::KvSequence& sequence : sequences_) all.push_back(&sequence);
  cache_.check(all);
}

}  // namespace octavo::engine
