#pragma once

#include "backend/cpu/projector.h"
#include "backend/cpu/row_plan.h"

namespace octavo::cpu {

// The part of an EAGLE-3 head before its first layer's projections. Its arguments must outlive it.
class HeadInput {
 public:
  HeadInput(const model::ModelSpec& spec, const Weights& weights, const FusionWeights& fusion,
            const Kernels& kernels, base::ThreadPool& pool, Projector& projector);

  // Starts each row's residual from its state, and makes `joined`.
  void read(backend::Input input, const RowPlan& plan, const base::RowBuffer<float>& residual);

  // Each row's embedding and then its state, both normed.
  const Activations& joined() const { return joined_; }

 private:
  void fuse(const RowPlan& plan, const base::RowBuffer<float>& states);
  void read_features(const float* in, int row, int thread);
  void join(Token token, float* state, int row, int thread);
  void normalise(const float* in, const std::vector<float>& norm, int size, float* out) const;

  const model::ModelSpec& spec_;
  const FusionWeights& fusion_;
  const std::vector<float>& embedding_norm_;
  const Kernels& kernels_;
  base::ThreadPool& pool_;
  Projector& projector_;
  int part_size_;  // of the features that are normed together
  // By thread. Each is only ever written at its full size, so its padding stays zero.
  base::RowBuffer<float> part_, features_, embedding_, pair_;
  Activations fused_, joined_;
};

}  // namespace octavo::cpu
