#pragma once

#include "backend/backend.h"
#include "engine/schedule/scheduler.h"

namespace octavo::engine {

// Runs a step's batch on the model. A subclass adds work that must go with every step: see EaglePass.
class ModelPass {
 public:
  explicit ModelPass(backend::Backend& model) : model_(model) {}
  ModelPass(const ModelPass&) = delete;
  ModelPass& operator=(const ModelPass&) = delete;
  virtual ~ModelPass() = default;

  // With the lock held. `planned` has the job of each segment, and nothing of those may be borrowed.
  virtual void prepare(const backend::Batch& batch, std::span<const PlannedJob> /*planned*/) {
    batch_ = batch;
  }

  // These two run without the lock. `advance` runs one layer, and returns true after the last.
  void start(std::span<const backend::Holding> holdings) {
    model_.arrange(holdings);
    model_.start(batch_);
  }
  virtual bool advance() { return model_.advance(); }

  base::ThreadPool* pool() const { return model_.pool(); }

  void accept_candidates(std::size_t segment, std::span<const int> offsets) {
    model_.accept_candidates(segment, offsets);
  }

  // With the lock held, after a segment's rows are committed up to and including `row`.
  virtual void after_commit(std::size_t /*segment*/, int /*row*/, cache::KvSequence& /*sequence*/) {}

 private:
  backend::Backend& model_;
  backend::Batch batch_;
};

}  // namespace octavo::engine
