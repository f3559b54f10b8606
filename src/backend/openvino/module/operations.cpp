#include "backend/openvino/module/operations.h"

#include <algorithm>

#include "backend/openvino/module/attention.h"

namespace octavo::openvino {

using namespace nodes;
using model::Role;
using model::WeightId;

namespace {

Value swap_rows_and_heads(const Value& x) { return transpose(x, {0, 2, 1, 3}); }

}  // namespace

int mask_layer(const model::ModelSpec& spec, int layer) {
  return spec.first_layer_with_same(
      [](const model::Attention& attention) { return std::pair(attention.window, attention.first_slot); },
      layer);
}

Value Operations::input(Port port, const Sizes& shape, ov::element::Type type) {
  const auto index = std::ranges::find(graph_.inputs, port) - graph_.inputs.begin();
  if (index == std::ssize(graph_.inputs)) {
    graph_.inputs.push_back(port);
    const ov::Shape sizes(std::vector<std::size_t>(shape.begin(), shape.end()));
    parameters_.push_back(std::make_shared<ov::op::v0::Parameter>(type, sizes));
    parameters_.back()->output(0).set_names({"input_" + std::to_string(index)});
  }
  return parameters_[index];
}

Value Operations::rows_input(Port port, int width) { return input(port, {1, rows_, width}); }

Value Operations::heads_input(Port port, int heads, int head_size) {
  return input(port, {1, heads, rows_, head_size});
}

void Operations::output(Port port, const Value& value) {
  results_.push_back(value);
  results_.back().set_names({"output_" + std::to_string(graph_.outputs.size())});
  graph_.outputs.push_back(port);
}

Graph Operations::finish(const std::string& name) {
  graph_.model = std::make_shared<ov::Model>(results_, parameters_, name);
  return std::move(graph_);
}

// The host looks the embeddings up. Except in an EAGLE-3 head, they are the first layer's input.
Value Operations::embed() {
  return rows_input({spec_.eagle3 ? Port::embedding : Port::hidden}, spec_.hidden_size);
}

Value Operations::start_residual(const Value& x) {
  if (spec_.eagle3) output({Port::hidden, 0}, x);
  return x;
}

Value Operations::norm(const Value& x, WeightId weight, int parts) const {
  const Value weights = vector(model_.norms.at(weight));
  if (parts == 1) return weights * rms_normalise(x, spec_.norm_epsilon);
  const Value normed = rms_normalise(reshape(x, {1, std::int64_t{rows_} * parts, -1}), spec_.norm_epsilon);
  return weights * reshape(normed, {1, rows_, -1});
}

Value Operations::concat(const Value& first, const Value& second) {
  return nodes::concat({first, second}, 2);
}

Value Operations::project(const Value& x, WeightId weight) {
  const Value product = matmul_transposed(x, weights_.matrix(weight));
  const model::Linear& linear = model_.linears.at(weight);
  const Value sum = linear.bias.empty() ? product : product + vector(linear.bias);
  return linear.scale == 1 ? sum : sum * scalar(linear.scale);
}

void Operations::add(Value& residual, const Value& x) { residual = residual + x; }

void Operations::project_and_add(Value& residual, const Value& x, WeightId weight) {
  add(residual, project(x, weight));
}

Operations::MixerInput Operations::project_qkv(const Value& x, int layer) {
  const Sizes by_head{1, rows_, -1, spec_.attention(layer).head_size};
  const auto heads = [&](Role role) { return reshape(project(x, {layer, role}), by_head); };
  return {heads(Role::q), heads(Role::k), heads(Role::v)};
}

Operations::MixerInput Operations::norm_qk(const MixerInput& qkv, WeightId q_weight,
                                           WeightId k_weight) const {
  return {norm(qkv.q, q_weight), norm(qkv.k, k_weight), qkv.v};
}

Operations::MixerInput Operations::scale_queries(const MixerInput& qkv, int layer) {
  const int table = spec_.first_layer_with_same(&model::Attention::query_scale, layer);
  return {qkv.q * input({Port::query_scales, table}, {1, rows_, 1, 1}), qkv.k, qkv.v};
}

// The keys and values are outputs of the graph, which the host writes to the KV cache.
Operations::MixerInput Operations::rotate_and_store(const MixerInput& qkv, int layer) {
  const int table = spec_.first_layer_with_same(&model::Attention::rope, layer);
  const Sizes shape{1, rows_, 1, spec_.attention(layer).head_size};
  const Value cosines = input({Port::cosines, table}, shape), sines = input({Port::sines, table}, shape);
  // With the swap before the rotation, Meteor Lake's compiler fails on a model with two KV heads.
  MixerInput rotated{swap_rows_and_heads(rotate(qkv.q, cosines, sines)),
                     swap_rows_and_heads(rotate(qkv.k, cosines, sines)), swap_rows_and_heads(qkv.v)};
  output({Port::keys, layer}, rotated.k);
  output({Port::values, layer}, rotated.v);
  return rotated;
}

Value Operations::attend(const MixerInput& qkv, int layer) {
  const model::Attention& attention = spec_.attention(layer);
  const Sizes shape{past_.places, attention.kv_heads, past_.page_tokens, attention.head_size};
  const ov::element::Type type = past_.type == KvType::f16 ? ov::element::f16 : ov::element::f32;
  const auto rows = static_cast<std::int64_t>(qkv.q.get_shape()[2]);
  const Value keys = input({Port::past_keys, layer}, shape, type);
  const Value values = input({Port::past_values, layer}, shape, type);
  const Value mask = input({Port::mask, mask_layer(spec_, layer)},
                           {1, 1, rows, std::int64_t{past_.places} * past_.page_tokens + rows});
  return paged_attention({qkv.q, qkv.k, qkv.v, keys, values, mask, layer});
}

Value Operations::merge_heads(const Value& attended, int layer) const {
  return reshape(swap_rows_and_heads(attended), {1, rows_, spec_.attention(layer).query_size()});
}

Value Operations::gate(const Value& x, int layer, const model::Mlp& mlp) {
  const auto activate = mlp.activation == model::Activation::gelu ? gelu : silu;
  return activate(project(x, {layer, Role::gate})) * project(x, {layer, Role::up});
}

void Operations::write_logits(const Value& x) { output({Port::logits}, project(x, Role::lm_head)); }

Value Operations::choose(const Value& first, const Value& second) {
  const auto [first_share, second_share] = split(input({Port::shares}, {2}), 0, 1);
  return first * first_share + second * second_share;
}

}  // namespace octavo::openvino
