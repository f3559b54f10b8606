#include "backend/cpu/expert_mixer.h"

#include <cmath>
#include <numeric>

namespace octavo::cpu {

ExpertMixer::ExpertMixer(const model::ModelSpec& spec, const Weights& weights, const Kernels& kernels,
                         Projector& projector)
    : spec_(spec),
      kernels_(kernels),
      projector_(projector),
      shares_(padded(spec.experts.count)),
      outputs_(padded(spec.hidden_size)),
      gathered_(spec.hidden_size, weights, kernels),
      gated_(spec.experts.mlp_size, weights, kernels),
      ranking_(spec.experts.count) {}

void ExpertMixer::choose(float* scores) {
  const model::Experts& experts = spec_.experts;
  std::fill(scores + experts.count, scores + padded(experts.count), -INFINITY);
  float total = kernels_.exponentials(scores, padded(experts.count), 1);
  if (!std::isfinite(total))
    return void(std::fill_n(scores, experts.count, NAN));  // so that the logits show it
  std::iota(ranking_.begin(), ranking_.end(), 0);
  const auto chosen_end = ranking_.begin() + experts.chosen;
  std::ranges::partial_sort(ranking_, chosen_end, {},
                            [&](int expert) { return std::pair(-scores[expert], expert); });
  std::for_each(chosen_end, ranking_.end(), [&](int expert) { scores[expert] = 0; });
  if (experts.normalises) total = std::accumulate(scores, scores + experts.count, 0.0F);
  for (float& score : std::span(scores, experts.count)) score /= total;
}

void ExpertMixer::accumulate(const Activations& in, const Linear& router, std::span<const Mlp> experts,
                             const base::RowBuffer<float>& out) {
  const int rows = in.rows();
  for (base::RowBuffer<float>* buffer : {&shares_, &outputs_}) buffer->reserve(rows);
  for (Activations* activations : {&gathered_, &gated_}) activations->resize(rows);  // the most that they get
  members_.reserve(rows);
  const Projector::Target scores{&router, shares_[0], shares_.stride(), spec_.experts.count};
  projector_.assign(in, {&scores, 1});
  for (int row = 0; row < rows; ++row) choose(shares_[row]);

  for (int expert = 0; expert < spec_.experts.count; ++expert) {
    members_.clear();
    for (int row = 0; row < rows; ++row) {
      if (shares_[row][expert] != 0) members_.push_back(row);
    }
    const int count = static_cast<int>(members_.size());
    if (count == 0) continue;
    gathered_.resize(count);
    for (int i = 0; i < count; ++i) gathered_.copy_row(i, in, members_[i]);
    projector_.gated(gathered_, experts[expert], spec_.activation, gated_);
    const Projector::Target target{&experts[expert].down, outputs_[0], outputs_.stride(), spec_.hidden_size};
    projector_.assign(gated_, {&target, 1});
    for (int i = 0; i < count; ++i) {
      float* __restrict sum = out[members_[i]];
      const float* __restrict addition = outputs_[i];
      const float share = shares_[members_[i]][expert];
      for (int column = 0, size = padded(spec_.hidden_size); column < size; ++column)
        sum[column] += share * addition[column];
    }
  }
}

}  // namespace octavo::cpu
