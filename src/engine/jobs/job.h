#pragma once

#include <span>
#include <stop_token>

#include "engine/pictures/prompt_pictures.h"
#include "engine/schedule/schedulable.h"

namespace octavo::engine {

// One call's work on one sequence, done over any number of steps. While it is queued, it and its sequence
// belong to whichever thread is stepping. Its caller reads the results after it has left the queue.
class Job : public Schedulable {
 public:
  // The whole step that some rows were a part of.
  struct StepSummary {
    int rows = 0;
    int jobs = 0;
    bool only_decodes = false;
    double ms = 0;
  };

  // What the forward pass gave for this job's rows.
  struct Outputs {
    int past = 0;
    int stored = 0;  // What sequence.stored will be once the rows of the sequence's own tokens are committed.
    std::span<const backend::Row> rows;
    std::span<const float> logits;
    std::span<const float> features;
    backend::PairCount pairs;  // These are counted only in a prefill with sparse attention.
    StepSummary step;
    bool is_first_of_step = false;  // It is true for exactly one job of each step.
  };

  using Schedulable::Schedulable;

  // The first phase of a step. It runs without the lock, and should end soon after a stop request.
  virtual bool wants_draft() const { return false; }
  virtual void draft(const std::stop_token& /*interrupt*/) {}

  virtual void fill_rows(int past, std::span<backend::Row> rows) const = 0;
  virtual std::span<const int> feature_layers() const { return {}; }

  // Uses the outputs, for example to sample, and sets `done` when the job has its whole result. It runs
  // without the lock, before the rows are committed. A step's jobs consume at once, on any threads.
  virtual void consume(const Outputs& outputs) = 0;

  // Follows `consume`, for one job at a time, so it may change what the jobs share.
  virtual void learn(const Outputs& /*outputs*/) {}

  // The draft tokens that the latest `consume` accepted and appended to the sequence, from the root down.
  // Each is given by its slot's offset from Outputs::stored.
  virtual std::span<const int> accepted_draft() const { return {}; }

  // Whether its reserved slots hold KV that its caller needs when it is done.
  virtual bool keeps_reserved_slots() const { return false; }

  bool done = false;
  int replayed_rows = 0;  // The rows that have run again to rebuild its recurrent state. `consume` sees none.
  std::stop_token cancel;                    // StepLoop::run sets it.
  const PromptPictures* pictures = nullptr;  // Null if its sequence has none.

  void fill_plain_rows(int past, std::span<backend::Row> rows) const {
    for (int i = 0; i < std::ssize(rows); ++i) {
      rows[i] = {.token = sequence.tokens[past + i],
                 .position = past + i,
                 .parent = i - 1,
                 .read_only = past + i < sequence.stored};
    }
  }

 protected:
  // The demand for the sequence's own tokens: from the first that is not stored, or from `first_output` if
  // that is earlier.
  Demand plain_demand(int first_output, backend::Stage stage) const {
    const int past = std::min(sequence.stored, first_output);
    return {past, sequence.size() - past, sequence.size(), stage};
  }
};

// Only jobs are ever queued in an engine. The scheduler's own tests queue simpler things.
inline Job& as_job(Schedulable& queued) { return static_cast<Job&>(queued); }

}  // namespace octavo::engine
