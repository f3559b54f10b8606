#pragma once

#include "backend/cpu/operations.h"
#include "backend/cpu/prefetch_tuner.h"

namespace octavo::cpu {

// Takes a batch through model/forward.h, one layer at a time. Its arguments must outlive it.
class ForwardPass {
 public:
  ForwardPass(const model::ModelSpec& spec, Operations& operations) : spec_(spec), ops_(operations) {}

  // As in Backend.
  void start(const backend::Batch& batch);
  bool advance();

 private:
  void run_layer(int layer);

  // These copy out the residual stream as it enters `layer`, for the rows that ask for it.
  void write_features(int layer) const;
  void write_taps(int layer) const;

  const model::ModelSpec& spec_;
  Operations& ops_;
  backend::Batch batch_;
  int next_layer_ = 0;
  Operations::Rows residual_{};
  PrefetchTuner one_row_tuner_, few_rows_tuner_;
  PrefetchTuner* tuner_ = nullptr;  // That of the current pass.
  bool is_timed_ = false;
};

}  // namespace octavo::cpu
