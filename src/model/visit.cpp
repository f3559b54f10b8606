#include "model/visit.h"

#include <array>

namespace octavo::model {
namespace {

void for_each_linear(const Model& model, const std::function<void(const Linear&)>& visit) {
  for (const LayerWeights& layer : model.layers) {
    for (const Linear* linear : {&layer.q, &layer.k, &layer.v, &layer.o}) visit(*linear);
    for (const Mlp& mlp : layer.mlps) {
      for (const Linear* linear : {&mlp.gate, &mlp.up, &mlp.down}) visit(*linear);
    }
    if (layer.router) visit(*layer.router);
  }
  if (model.fusion) visit(model.fusion->fc);
}

}  // namespace

void for_each_matrix(const Model& model, const std::function<void(const Matrix&)>& visit) {
  for_each_linear(model, [&](const Linear& linear) { visit(linear.weight); });
  visit(model.head);
}

void add_to(base::Hasher& hasher, const Model& model) {
  const ModelSpec& spec = model.spec;
  hasher.add(std::array{spec.hidden_size, spec.mlp_size, spec.heads, spec.kv_heads, spec.head_size});
  hasher.add(std::array{spec.norm_epsilon, spec.rope.magnitude}).add(spec.rope.frequencies).add(spec.windows);
  const auto add_matrix = [&](const Matrix& matrix) {
    hasher.add(std::array{static_cast<int>(matrix.type), matrix.order.head_size}).add(matrix.data);
    if (model.evict) model.evict(matrix.data);
  };
  add_matrix(model.embedding);
  for_each_matrix(model, add_matrix);
  for_each_linear(model, [&](const Linear& linear) { hasher.add(linear.bias); });
  for (const LayerWeights& layer : model.layers) {
    hasher.add(layer.attention_norm).add(layer.mlp_norm).add(layer.q_norm).add(layer.k_norm);
    hasher.add(layer.after_attention_norm).add(layer.after_mlp_norm);
  }
  if (spec.second_rope) hasher.add(spec.second_rope->frequencies).add(spec.second_rope_layers);
  hasher.add(model.final_norm);
  if (!model.fusion) return;
  const Fusion& fusion = *model.fusion;
  for (const std::vector<float>& norm : fusion.feature_norms) hasher.add(norm);
  hasher.add(fusion.hidden_norm).add(std::array{fusion.norm_before_residual, fusion.feeds_normed_state});
}

}  // namespace octavo::model
