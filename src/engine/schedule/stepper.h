#pragma once

#include <vector>

#include "backend/backend.h"
#include "base/os/memory.h"
#include "engine/schedule/scheduler.h"
#include "engine/speculation/head_feed.h"

namespace octavo::engine {

// One step: schedule, run, commit. It keeps its buffers, so a step like the last allocates nothing.
class Stepper {
 public:
  // `head` may be null.
  Stepper(Scheduler& scheduler, cache::Cache& cache, backend::Backend& backend, const EagleHead* head,
          const model::ModelSpec& spec)
      : scheduler_(scheduler),
        cache_(cache),
        backend_(backend),
        feed_(head != nullptr ? std::make_unique<HeadFeed>(*head, spec.hidden_size) : nullptr),
        logits_(spec.vocabulary_size),
        features_(spec.hidden_size) {}

  // Never throws: a failure goes to the jobs that it touches, and commits nothing of theirs.
  void step();

 private:
  using Shares = std::span<const Scheduler::Share>;

  void arrange_pages();
  backend::Batch describe(Shares shares);
  void commit(int share, Job& job, const Job::Outputs& outputs);

  Scheduler& scheduler_;
  cache::Cache& cache_;
  backend::Backend& backend_;
  std::unique_ptr<HeadFeed> feed_;
  std::vector<backend::Holding> holdings_;
  std::vector<backend::Row> rows_;
  std::vector<backend::Segment> segments_;
  base::RowBuffer<float> logits_, features_;
};

}  // namespace octavo::engine
