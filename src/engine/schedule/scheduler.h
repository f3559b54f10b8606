#pragma once

#include <list>
#include <vector>

#include "cache/cache.h"
#include "engine/schedule/schedulable.h"

namespace octavo::engine {

// A job's part of a step.
struct PlannedJob {
  Schedulable* job;  // Null once the job has left the queue.
  Demand demand;     // Its `rows` are those that run in this step.
};

// Decides which sequences get pages, and which rows run in the next step. It handles only integers.
class Scheduler {
 public:
  using SequenceId = std::list<cache::KvSequence>::iterator;

  // Whose pages `make_room` may take, besides those of idle sequences.
  enum class Victims {
    idle_only,
    all_jobs,
    all_jobs_and_prefixes,  // In the end it also empties the prefix tree.
  };

  // The most rows of each stage in one step. 0 is no limit. `end_tokens` end the messages of a prompt.
  Scheduler(cache::Cache& cache, int prefill_rows, int generate_rows, std::vector<Token> end_tokens = {});

  // The scheduler owns every sequence that may hold pages, so that it can preempt it.
  SequenceId add_sequence() { return sequences_.emplace(sequences_.end()); }
  void remove_sequence(SequenceId sequence);
  void mark_used(SequenceId sequence) { sequences_.splice(sequences_.end(), sequences_, sequence); }

  // Earlier jobs have the first claim on pages. Removing a job that is not queued does nothing.
  void add_job(Schedulable& job);
  void remove_job(Schedulable& job, bool keeps_reserved_slots = false);
  void fail_job(Schedulable& job, std::exception_ptr error);
  std::span<Schedulable* const> jobs() const { return jobs_; }

  // Plans the next step, and fails a job that can never get its pages. If any job is left, one gets rows.
  void plan();
  std::span<const PlannedJob> planned() const { return planned_; }
  void erase_removed_from_plan();

  // For work outside a step. It calls `attempt` until that returns true, and preempts a sequence between
  // tries.
  template <class Attempt>
  bool make_room(const cache::KvSequence& sequence, Victims victims, const Attempt& attempt) {
    const std::size_t first_victim = victims == Victims::idle_only ? jobs_.size() : 0;
    VictimSearch search = begin_victim_search();
    return preempt_until(attempt, sequence, first_victim, victims == Victims::all_jobs_and_prefixes, search);
  }

  void preempt_idle_sequences();

  // Makes the slots up to `slots` writable, and reserves the sliding-window KV of the rows from `past` to
  // `end`. It returns false if there are not enough pages.
  bool reserve(cache::KvSequence& sequence, int slots, int past, int end);

  [[noreturn]] void refuse_for_lack_of_pages(int slots) const;

  // Throws unless every page is accounted for.
  void check() const;

 private:
  // How far the search for sequences to preempt has got. Each is looked at only once in a step, so preemption
  // costs no more than planning does.
  struct VictimSearch {
    SequenceId next_sequence;
    std::size_t jobs_left;
  };

  VictimSearch begin_victim_search() { return {sequences_.begin(), jobs_.size()}; }

  template <class Attempt>
  bool preempt_until(const Attempt& attempt, const cache::KvSequence& spared, std::size_t first_victim,
                     bool may_forget_prefixes, VictimSearch& search) {
    while (!attempt()) {
      if (preempt_one(spared, first_victim, search)) continue;
      if (!may_forget_prefixes) return false;
      cache_.forget_prefixes();
      return attempt();
    }
    return true;
  }

  bool preempt_one(const cache::KvSequence& spared, std::size_t first_victim, VictimSearch& search);
  bool waits_for_shared_prefix(const Schedulable& job, const Demand& demand) const;
  void protect_windows_in_use();
  int restore_first_row(Schedulable& job);
  Demand resume(Schedulable& job);
  Demand from_state(Schedulable& job, Demand demand);
  bool admit(std::size_t index, VictimSearch& search);
  int round_to_sparse_blocks(const PlannedJob& planned) const;
  void divide_rows();

  cache::Cache& cache_;
  int prefill_rows_;
  int generate_rows_;
  std::vector<Token> end_tokens_;
  std::list<cache::KvSequence> sequences_;  // The least recently used comes first.
  std::vector<Schedulable*> jobs_;          // The oldest comes first.
  std::vector<PlannedJob> planned_;
  std::uint64_t served_ = 0;  // How often a job has got rows.
};

}  // namespace octavo::engine
