#include "backend/cpu/expert_mixer.h"

#include <cmath>
#include <numeric>

namespace octavo::cpu {
namespace {

int max_experts(const model::ModelSpec& spec) {
  int most = 0;
  for (const model::LayerSpec& layer : spec.layers) {
    if (const auto* experts = std::get_if<model::Experts>(&layer.mlp)) most = std::max(most, experts->count);
  }
  return most;
}

}  // namespace

ExpertMixer::ExpertMixer(const model::ModelSpec& spec, const Weights& weights, const Kernels& kernels,
                         Projector& projector)
    : hidden_size_(spec.hidden_size),
      weights_(weights),
      kernels_(kernels),
      projector_(projector),
      shares_(padded(max_experts(spec))),
      outputs_(padded(spec.hidden_size)),
      gathered_(spec.hidden_size, weights, kernels),
      ranking_(max_experts(spec)) {}

void ExpertMixer::choose(const model::Experts& experts, float* scores) {
  std::fill(scores + experts.count, scores + padded(experts.count), -INFINITY);
  float total = kernels_.exponentials(scores, padded(experts.count), 1);
  if (!std::isfinite(total)) {
    std::fill_n(scores, experts.count, NAN);  // The fault must reach the logits, where it is reported.
    return;
  }
  ranking_.resize(experts.count);
  std::iota(ranking_.begin(), ranking_.end(), 0);
  const auto chosen_end = ranking_.begin() + experts.chosen;
  std::ranges::partial_sort(ranking_, chosen_end, {},
                            [&](int expert) { return std::pair(-scores[expert], expert); });
  std::for_each(chosen_end, ranking_.end(), [&](int expert) { scores[expert] = 0; });
  if (experts.normalises) total = std::accumulate(scores, scores + experts.count, 0.0F);
  for (float& score : std::span(scores, experts.count)) score /= total;
}

void ExpertMixer::accumulate(const Activations& in, int layer, const model::Experts& experts,
                             Activations& gated, const base::RowBuffer<float>& out) {
  using model::Role;
  const int rows = in.rows();
  for (base::RowBuffer<float>* buffer : {&shares_, &outputs_}) buffer->reserve(rows);
  gathered_.resize(rows);  // No expert gets more, so the loop below does not allocate.
  members_.reserve(rows);
  const Projector::Target scores{&weights_.linear({layer, Role::router}), shares_[0], shares_.stride(),
                                 experts.count};
  projector_.assign(in, {&scores, 1});
  for (int row = 0; row < rows; ++row) choose(experts, shares_[row]);

  for (int expert = 0; expert < experts.count; ++expert) {
    members_.clear();
    for (int row = 0; row < rows; ++row) {
      if (shares_[row][expert] != 0) members_.push_back(row);
    }
    const int count = static_cast<int>(members_.size());
    if (count == 0) continue;
    gathered_.resize(count);
    for (int i = 0; i < count; ++i) gathered_.copy_row(i, in, members_[i]);
    projector_.gated(gathered_, weights_.linear({layer, Role::gate, expert}),
                     weights_.linear({layer, Role::up, expert}), experts.expert.activation, gated);
    const Projector::Target target{&weights_.linear({layer, Role::down, expert}), outputs_[0],
                                   outputs_.stride(), hidden_size_};
    projector_.assign(gated, {&target, 1});
    for (int i = 0; i < count; ++i) {
      float* __restrict sum = out[members_[i]];
      const float* __restrict addition = outputs_[i];
      const float share = shares_[members_[i]][expert];
      for (int column = 0, size = padded(hidden_size_); column < size; ++column)
        sum[column] += share * addition[column];
    }
  }
}

}  // namespace octavo::cpu
