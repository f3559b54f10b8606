#include "backend/openvino/activation_ranges.h"

#include <algorithm>
#include <cmath>

#include "base/half.h"

namespace octavo::openvino {
namespace {

using model::Role;
using model::WeightId;
using Bounds = std::vector<float>;  // On the magnitude of each element of a vector.

constexpr float kLargestFactor = 0x1p40F;  // It ends the search for weights that are not finite.
constexpr float kSmallestEmbedding =
    0x1p-7F;  // Its root mean square. Its mean square is still a normal float16.
// Layers with the same factors share a compiled graph, so there are few.
constexpr float kBranchStep = 16;

float largest_of(const Bounds& bounds) { return bounds.empty() ? 0 : std::ranges::max(bounds); }

// Calls `measure` with each row of a matrix, and returns its results with the bias added.
template <class Measure>
Bounds measure_rows(const model::Model& model, WeightId id, const Measure& measure) {
  const model::Linear& linear = model.linears.at(id);
  std::vector<float> row(linear.weight.columns);
  Bounds bounds(linear.weight.rows);
  for (int index = 0; index < linear.weight.rows; ++index) {
    linear.weight.read_floats(index, row.data());
    bounds[index] = measure(row) + (linear.bias.empty() ? 0 : std::abs(linear.bias[index]));
  }
  if (model.evict) model.evict(linear.weight.data);
  return bounds;
}

// Before its weights, a normed vector of n elements has the length sqrt(n).
Bounds bound_after_norm(const model::Model& model, WeightId matrix, Role norm) {
  const std::vector<float>& weights = model.norms.at({matrix.layer, norm});
  return measure_rows(model, matrix, [&](const std::vector<float>& row) {
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (std::size_t i = 0; i < row.size(); ++i) squares += row[i] * weights[i] * (row[i] * weights[i]);
    return std::sqrt(squares * static_cast<float>(row.size()));
  });
}

// Bounds both the input and the output of a branch's last matrix.
float bound_around(const model::Model& model, WeightId matrix, const Bounds& inputs) {
  const Bounds outputs = measure_rows(model, matrix, [&](const std::vector<float>& row) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t i = 0; i < row.size(); ++i) sum += std::abs(row[i]) * inputs[i];
    return sum;
  });
  return std::max(largest_of(inputs),
                  largest_of(outputs) * std::max(1.0F, std::abs(model.linears.at(matrix).scale)));
}

// No activation function is larger than its argument.
float bound_mlp(const model::Model& model, int layer, const model::Mlp& mlp, Role norm, int expert = 0) {
  Bounds gated = bound_after_norm(model, {layer, Role::up, expert}, norm);
  const Bounds gates = mlp.has_gate() ? bound_after_norm(model, {layer, Role::gate, expert}, norm) : gated;
  std::ranges::transform(gated, gates, gated.begin(), std::multiplies());
  return bound_around(model, {layer, Role::down, expert}, gated);
}

// The result of attention is a mean of values. Where those are normed, the norm's weights are ones.
float bound_attention(const model::Model& model, int layer) {
  const model::Attention& attention = model.spec.attention(layer);
  const bool is_normed = attention.v_norm || model.spec.drafting_head;
  const float value = is_normed
                          ? std::sqrt(static_cast<float>(attention.head_size))
                          : largest_of(bound_after_norm(model, {attention.kv_source.value_or(layer), Role::v},
                                                        Role::mixer_norm));
  return bound_around(model, {layer, Role::o}, Bounds(attention.query_size(), value));
}

float bound_residual(const model::Model& model) {
  Bounds sums(model.spec.hidden_size);
  float largest = 0;
  for (int layer = 0; layer < model.spec.layer_count(); ++layer) {
    for (const Role role : {Role::after_mixer_norm, Role::after_mlp_norm, Role::after_layer_input_norm}) {
      const auto norm = model.norms.find({layer, role});
      for (std::size_t i = 0; norm != model.norms.end() && i < sums.size(); ++i)
        sums[i] += std::abs(norm->second[i]) * std::sqrt(static_cast<float>(sums.size()));
    }
    largest = std::max(largest, largest_of(sums));
    if (!model.spec.layers[layer].scales_output) continue;
    for (float& sum : sums) sum *= std::abs(model.norms.at({layer, Role::output_scale})[0]);
  }
  return std::max(largest, largest_of(sums));
}

float embedding_factor(const model::Model& model) {
  constexpr int kSampledRows = 64;
  const model::Matrix& embedding = model.embedding();
  std::vector<float> row(embedding.columns);
  float squares = 0;
  for (std::int64_t sample = 0; sample < kSampledRows; ++sample) {
    embedding.read_floats(static_cast<int>(sample * embedding.rows / kSampledRows), row.data());
    for (const float value : row) squares += value * value;
  }
  const float typical =
      model.spec.embedding_scale * std::sqrt(squares / kSampledRows / static_cast<float>(row.size()));
  float factor = 1;
  while (typical / (2 * factor) >= kSmallestEmbedding && factor < kLargestFactor) factor *= 2;
  return factor;
}

}  // namespace

float factor_to_fit(float bound, float step) {
  float factor = 1;
  while (bound / factor > base::kLargestHalf / 2 && factor < kLargestFactor) factor *= step;
  return factor;
}

ActivationRanges::ActivationRanges(const model::Model& model)
    : embedding_(embedding_factor(model)),
      residual_(std::max(embedding_, factor_to_fit(bound_residual(model)))) {
  if (model.spec.layers[0].norms == model::Norms::after_residual) residual_ = 1;  // It is always normed.
  for (int layer = 0; layer < model.spec.layer_count(); ++layer) {
    const model::LayerSpec& spec = model.spec.layers[layer];
    if (spec.norms != model::Norms::before_and_after_branches) continue;
    branches_[{layer, Role::recurrent_output}] = 1;
    if (spec.has_attention())
      branches_[{layer, Role::o}] = factor_to_fit(bound_attention(model, layer), kBranchStep);
    float bound =
        spec.dense_mlp() != nullptr ? bound_mlp(model, layer, *spec.dense_mlp(), Role::mlp_norm) : 0;
    for (int expert = 1; spec.experts() != nullptr && expert <= spec.experts()->count; ++expert)
      bound = std::max(bound, bound_mlp(model, layer, spec.experts()->expert, Role::experts_norm, expert));
    branches_[{layer, Role::down}] = factor_to_fit(bound, kBranchStep);
  }
}

float ActivationRanges::branch(int layer, Role last_matrix) const {
  const auto found = branches_.find({layer, last_matrix});
  return found != branches_.end() ? found->second : residual_;
}

}  // namespace octavo::openvino
