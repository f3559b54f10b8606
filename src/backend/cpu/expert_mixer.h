#pragma once

#include "backend/cpu/projector.h"

namespace octavo::cpu {

// A layer's mixture of experts. Each expert takes all its rows at once, and a row's experts are added by
// ascending number, so its batch-mates change nothing. Its arguments must outlive it.
class ExpertMixer {
 public:
  ExpertMixer(const model::ModelSpec& spec, const Weights& weights, const Kernels& kernels,
              Projector& projector);

  // out += the chosen experts' outputs, each times its share
  void accumulate(const Activations& in, const Linear& router, std::span<const Mlp> experts,
                  const base::RowBuffer<float>& out);

 private:
  void choose(float* scores);  // leaves each expert's share, and 0 for those that are not chosen

  const model::ModelSpec& spec_;
  const Kernels& kernels_;
  Projector& projector_;
  base::RowBuffer<float> shares_, outputs_;
  Activations gathered_, gated_;
  std::vector<int> ranking_, members_;
};

}  // namespace octavo::cpu
