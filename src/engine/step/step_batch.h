#pragma once

#include <vector>

#include "backend/backend.h"
#include "base/os/memory.h"
#include "engine/jobs/job.h"
#include "engine/schedule/scheduler.h"

namespace octavo::engine {

// The backend's batch for one step, with one segment for each planned job. It holds copies of the page tables
// and borrows nothing from the jobs, so a cancelled job can leave while the forward pass goes on. It keeps
// its buffers, so a step like the one before it allocates nothing.
class StepBatch {
 public:
  StepBatch(int vocabulary_size, int hidden_size) : logits_(vocabulary_size), features_(hidden_size) {}

  // The caller holds the lock. Every planned job must still be queued.
  void build(const Scheduler& scheduler);

  const backend::Batch& batch() const { return batch_; }
  int rows() const { return static_cast<int>(rows_.size()); }

  // Runs about one layer of the picture tower. It returns true once all the rows have their vectors.
  bool advance_pictures();

  // The pages of all queued jobs, also of those that have no rows in this step.
  std::span<const backend::Holding> holdings() const { return holdings_; }

  // Throws if the forward pass gave a segment a number that is not finite, or that the KV cache cannot hold.
  void check_numbers(std::size_t segment) const;

  // The outputs of a segment, after a forward pass that took `ms`.
  Job::Outputs outputs(std::size_t segment, const cache::KvSequence& sequence, double ms) const;

  // Gives their memory back to the system.
  void discard_outputs() {
    logits_.discard();
    features_.discard();
  }

 private:
  // Where a segment's outputs go, as rows of the two buffers.
  struct OutputRange {
    int first_logits = 0, end_logits = 0;
    int first_features = 0, end_features = 0;
    int replayed = 0;  // The leading rows that are not the job's own.
    backend::PairCount pairs;
    bool is_out_of_range = false;
  };

  void reserve(const Scheduler& scheduler);
  void add_segment(const Job& job, const Demand& demand);

  // The segments point into these buffers, so they are reserved in full before the first one is added.
  std::vector<backend::Row> rows_;
  std::vector<cache::PageId> page_tables_;
  std::vector<int> feature_layers_;
  std::vector<OutputRange> ranges_;

  std::vector<TileRequest> tiles_;  // They keep the vectors that rows point to.
  std::size_t done_tiles_ = 0;

  std::vector<backend::Segment> segments_;
  std::vector<backend::Holding> holdings_;
  base::RowBuffer<float> logits_;
  base::RowBuffer<float> features_;
  backend::Batch batch_;
  bool only_decodes_ = false;
};

}  // namespace octavo::engine
