#pragma once

#include <map>
#include <vector>

#include "backend/cpu/projector.h"

namespace octavo::cpu {

// Runs a layer's mixture of experts. The rows are grouped by expert, and all the groups run as one parallel
// job. A row's experts are added by ascending number, so the other rows of the batch do not change its bits.
// Its arguments must outlive it.
class ExpertMixer {
 public:
  ExpertMixer(const model::ModelSpec& spec, const Weights& weights, const Kernels& kernels,
              base::ThreadPool& pool, Projector& projector);

  // Chooses each row's experts.
  void route(const Activations& in, int layer, const model::Experts& experts);

  // Adds the chosen experts' outputs to `out`, each times its share, and then the shared expert's.
  void accumulate(const Activations& in, int layer, const model::Experts& experts,
                  const base::RowBuffer<float>& out);

 private:
  void group_rows(const Activations& in, int layer, const model::Experts& experts);
  void add_groups(Projector::RowGroup whole);

  const Weights& weights_;
  const Kernels& kernels_;
  base::ThreadPool& pool_;
  Projector& projector_;
  base::RowBuffer<float> shares_;  // Each row ends in a block for the shared expert.
  base::RowBuffer<int> rankings_;
  Activations gathered_;                             // The rows of all the groups.
  std::map<int, Activations> gated_, shared_gated_;  // By width.
  std::vector<int> sizes_, next_places_;             // By expert.
  std::vector<Projector::Member> members_;           // By gathered row, and then by the shared expert's rows.
  std::vector<Projector::RowGroup> groups_;
};

}  // namespace octavo::cpu
