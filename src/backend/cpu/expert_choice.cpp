#include "backend/cpu/expert_choice.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "backend/cpu/packed_matrix.h"

namespace octavo::cpu {

void apply_sigmoid(const Kernels& kernels, float* values, int count) {
  std::array<float, kBlockColumns> ones{};
  ones.fill(1);
  for (int first = 0; first < count; first += kBlockColumns)
    kernels.sigmoid_gate(values + first, ones.data(), kBlockColumns);
}

void choose_experts(const Kernels& kernels, const model::Experts& experts, const float* biases, float* scores,
                    int* ranking) {
  std::iota(ranking, ranking + experts.count, 0);
  std::fill(scores + experts.count, scores + padded(experts.count), -INFINITY);
  const bool is_softmax = experts.routing == model::Routing::softmax;
  if (!is_softmax) apply_sigmoid(kernels, scores, padded(experts.count));
  const auto priority = [&](int expert) {
    return is_softmax ? scores[expert] : scores[expert] + biases[expert];
  };
  float total = is_softmax ? kernels.exponentials(scores, padded(experts.count), 1) : 1;
  if (!std::isfinite(total) || std::ranges::any_of(ranking, ranking + experts.count,
                                                   [&](int each) { return std::isnan(priority(each)); })) {
    std::fill_n(scores, experts.count, NAN);  // The fault must reach the logits, where it is reported.
    return;
  }
  const std::span chosen(ranking, experts.chosen);
  std::ranges::partial_sort(ranking, ranking + experts.chosen, ranking + experts.count, {},
                            [&](int expert) { return std::pair(-priority(expert), expert); });
  std::ranges::sort(chosen);
  if (experts.normalises) {
    total = experts.epsilon;
    for (const int expert : chosen) total += scores[expert];
  }
  for (const int expert : chosen) scores[expert] = scores[expert] / total * experts.scale;
}

}  // namespace octavo::cpu
