#pragma once

#include "backend/cpu/projector.h"

namespace octavo::cpu {

// Runs a layer's mixture of experts. Each expert takes all its rows at once. A row's experts are added by
// ascending number, so the other rows of the batch do not change its bits. Its arguments must outlive it.
class ExpertMixer {
 public:
  ExpertMixer(const model::ModelSpec& spec, const Weights& weights, const Kernels& kernels,
              Projector& projector);

  // Adds the chosen experts' outputs to `out`, each times its share. `gated` is a buffer of the experts'
  // width.
  void accumulate(const Activations& in, int layer, const model::Experts& experts, Activations& gated,
                  const base::RowBuffer<float>& out);

 private:
  // Replaces the router's scores with each expert's share, which is 0 for those that are not chosen.
  void choose(const model::Experts& experts, float* scores);

  int hidden_size_;
  const Weights& weights_;
  const Kernels& kernels_;
  Projector& projector_;
  base::RowBuffer<float> shares_, outputs_;
  Activations gathered_;      // The rows of one expert.
  std::vector<int> ranking_;  // The experts, by score.
  std::vector<int> members_;  // The indices of the gathered rows.
};

}  // namespace octavo::cpu
