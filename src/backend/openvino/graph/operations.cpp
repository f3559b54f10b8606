#include "backend/openvino/graph/operations.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "backend/openvino/graph/attention.h"
#include "base/half.h"

namespace octavo::openvino {
namespace {

using namespace nodes;
using model::Role;
using model::WeightId;
using Rows = Operations::Rows;

constexpr float kSmallestHalf = 0x1p-24F;

Value swap_rows_and_heads(const Value& x) { return transpose(x, {0, 2, 1, 3}); }

// The numbers of `x`, divided by `factor`.
Value held_at(const Rows& x, float factor) {
  return x.factor == factor ? x.value : x.value * scalar(x.factor / factor);
}

Value plain(const Rows& x) { return held_at(x, 1); }

bool is_added_to_residual(Role norm) {
  return norm == Role::after_mixer_norm || norm == Role::after_mlp_norm ||
         norm == Role::after_layer_input_norm;
}

}  // namespace

int mask_layer(const model::ModelSpec& spec, int layer) {
  return spec.first_layer_with_same(
      [](const model::Attention& attention) {
        return std::tuple(attention.window, attention.first_slot, attention.sees_ahead);
      },
      layer);
}

int rope_layer(const model::ModelSpec& spec, int layer) {
  return spec.first_layer_with_same(
      [](const model::Attention& attention) { return std::tie(attention.rope, attention.head_size); }, layer);
}

Operations::Operations(const GraphSource& source, const StageSettings& stage, int rows, Tier tier,
                       int capacity)
    : model_(source.model),
      spec_(source.model.spec),
      ranges_(source.ranges),
      weights_(source.weights),
      layout_(stage, source.settings),
      is_for_npu_(stage.is_npu()),
      rows_(rows),
      tier_(tier),
      capacity_(capacity),
      trace_(computes_in_float16(stage, source.settings) ? Type::f16 : Type::f32) {}

Rows Operations::rows_input(Port port, int width, float factor) {
  return {trace_.input(port, {1, rows_, width}), factor};
}

Value Operations::vector(std::vector<float> values, float factor) {
  for (float& value : values) value /= factor;
  return weights_.vector(trace_, values);
}

// The host looks the embeddings up. Except in a head, they are the first layer's input.
Rows Operations::embed() {
  if (spec_.drafting_head) return rows_input({Port::embedding}, spec_.embedding_size(), ranges_.embedding());
  return rows_input({Port::hidden}, spec_.hidden_size, ranges_.residual());
}

Rows Operations::start_residual(const Rows& x) {
  Rows residual{held_at(x, ranges_.residual()), ranges_.residual()};
  if (spec_.drafting_head) trace_.output({Port::hidden, 0}, residual.value);
  return residual;
}

Rows Operations::norm(const Rows& x, WeightId weight, int parts) {
  const std::vector<float>& weights = model_.norms.at(weight);
  const float largest = std::abs(std::ranges::max(weights, {}, [](float each) { return std::abs(each); }));
  const float factor = is_added_to_residual(weight.role)
                           ? ranges_.residual()
                           : factor_to_fit(largest * std::sqrt(static_cast<float>(weights.size())));
  // In float16 a smaller epsilon would be zero, and a row of zeros would give NaN.
  const float epsilon =
      std::max(spec_.norm_epsilon / x.factor / x.factor, trace_.port_type() == Type::f16 ? kSmallestHalf : 0);
  if (const auto bias = model_.norm_biases.find(weight); bias != model_.norm_biases.end())
    return {layer_normalise(x.value, epsilon) * vector(weights, factor) + vector(bias->second, factor),
            factor};
  if (parts == 1) return {vector(weights, factor) * rms_normalise(x.value, epsilon), factor};
  const Value normed = rms_normalise(reshape(x.value, {1, std::int64_t{rows_} * parts, -1}), epsilon);
  return {vector(weights, factor) * reshape(normed, {1, rows_, -1}), factor};
}

Rows Operations::pack(const Rows& x) { return {plain(x)}; }

Rows Operations::concat(const Rows& first, const Rows& second) {
  const float factor = std::max(first.factor, second.factor);
  return {nodes::concat({held_at(first, factor), held_at(second, factor)}, 2), factor};
}

Rows Operations::choose(const Rows& first, const Rows& second) {
  const float factor = std::max(first.factor, second.factor);
  const Values shares = split(trace_.input({Port::shares}, {2}), 0, {1, 1});
  return {held_at(first, factor) * shares[0] + held_at(second, factor) * shares[1], factor};
}

Value Operations::rotated(const Value& x, const model::Rotation& rotation) {
  if (rotation.size == 1) return x * vector(rotation.scales);
  const auto [found, is_new] = rotated_.try_emplace({x, &rotation});
  if (is_new) {
    const Value blocks = reshape(x * vector(rotation.scales), {1, -1, rotation.size});
    const Value transformed =
        matmul_transposed(blocks, matrix(model::rotation_matrix(rotation.size), rotation.size));
    found->second = reshape(transformed, {1, rows_, -1});
  }
  return found->second;
}

// Each stack has one input, so its first use computes all of its products.
Value Operations::multiply_stack(const Value& x, WeightId weight) {
  if (!stack_products_.contains(weight)) {
    const std::vector<WeightId> ids = weights_.stack_of(weight);
    Sizes sizes;
    for (const WeightId id : ids) sizes.push_back(model_.linears.at(id).weight.rows);
    const Values products = split(weights_.multiply_stack(trace_, x, weight), 2, sizes);
    for (std::size_t i = 0; i < ids.size(); ++i) stack_products_[ids[i]] = products[i];
  }
  return stack_products_.at(weight);
}

// With many rows, splitting a stack's product costs more than it saves.
Rows Operations::project(const Rows& x, WeightId weight, float input_factor) {
  const model::Linear& linear = model_.linears.at(weight);
  const bool uses_stack = rows_ <= kMaxDecodeRows && weights_.stack_of(weight).size() > 1;
  if (uses_stack) input_factor = x.factor;
  const Value input =
      held_at({linear.rotation ? rotated(x.value, *linear.rotation) : x.value, x.factor}, input_factor);
  const Value product = uses_stack ? multiply_stack(input, weight) : weights_.multiply(trace_, input, weight);
  return {linear.bias.empty() ? product : product + vector(linear.bias, input_factor),
          input_factor * linear.scale};
}

void Operations::add(Rows& residual, const Rows& x) {
  residual = residual.value ? Rows{residual.value + held_at(x, residual.factor), residual.factor} : x;
}

void Operations::scale(Rows& residual, WeightId weight) {
  residual.value = residual.value * vector(model_.norms.at(weight));
}

Operations::MixerInput Operations::project_qkv(const Rows& x, int layer) {
  const model::Attention& attention = spec_.attention(layer);
  const auto by_head = [&](Role role, int heads) {
    return reshape(plain(project(x, {layer, role})), {1, rows_, heads, -1});
  };
  if (attention.gate_size() > 0) output_gates_ = by_head(Role::output_gate, attention.heads);
  if (attention.kv_source) return {by_head(Role::q, attention.heads)};
  return {by_head(Role::q, attention.heads), by_head(Role::k, attention.kv_heads),
          by_head(Role::v, attention.kv_heads)};
}

Operations::MixerInput Operations::norm_qk(MixerInput qkv, WeightId q_weight, WeightId k_weight) {
  qkv.q = plain(norm({qkv.q}, q_weight));
  if (qkv.k) qkv.k = plain(norm({qkv.k}, k_weight));
  return qkv;
}

Operations::MixerInput Operations::norm_values(MixerInput qkv, WeightId weight) {
  if (qkv.v) qkv.v = plain(norm({qkv.v}, weight));
  return qkv;
}

Operations::MixerInput Operations::scale_queries(MixerInput qkv, int layer) {
  const int table = spec_.first_layer_with_same(&model::Attention::query_scale, layer);
  qkv.q = qkv.q * trace_.input({Port::query_scales, table}, {1, rows_, 1, 1});
  return qkv;
}

// The keys and values are outputs of the graph, which the host writes to the KV cache.
Operations::MixerInput Operations::rotate_and_store(const MixerInput& qkv, int layer) {
  const int table = rope_layer(spec_, layer);
  const Sizes shape{1, rows_, 1, spec_.attention(layer).head_size};
  const Value cosines = trace_.input({Port::cosines, table}, shape),
              sines = trace_.input({Port::sines, table}, shape);
  // With the swap before the rotation, Meteor Lake's compiler fails on a model with two KV heads.
  const auto by_head = [&](const Value& x) {
    return swap_rows_and_heads(spec_.token_types > 0 ? x : rotate(x, cosines, sines));  // BERT has no RoPE.
  };
  const Value q = by_head(qkv.q);
  if (spec_.attention(layer).kv_source) return {q};
  // Other sequences' rows multiply these by zero, so rounding must not make them infinite.
  const auto store = [&](Port::Kind kind, const Value& x) {
    if (spec_.is_encoder()) return x;
    const bool may_overflow = trace_.port_type() != element_type(layout_.type);
    Value finite = may_overflow ? clamp(x, -base::kLargestHalf, base::kLargestHalf) : x;
    trace_.output({kind, layer}, finite, element_type(layout_.type));
    return finite;
  };
  const Value values =
      layout_.transposes_values ? transpose(qkv.v, {0, 2, 3, 1}) : swap_rows_and_heads(qkv.v);
  return stored_[layer] = {q, store(Port::keys, by_head(qkv.k)), store(Port::values, values)};
}

// On an NPU, a tier may end within a block.
Values Operations::past_blocks(int layer, KvHalf half) {
  const model::Attention& attention = spec_.attention(layer);
  const int places = tier_.places_of(kv_group(spec_, layer));
  Values blocks;
  if (spec_.is_encoder()) return blocks;
  int first = 0;
  for (const int end : layout_.block_ends(places, capacity_)) {
    const Port port{half == KvHalf::keys ? Port::past_keys : Port::past_values,
                    attention.kv_source.value_or(layer), static_cast<int>(blocks.size())};
    const std::int64_t page = layout_.page_tokens;
    const Value block =
        trace_.input(port, layout_.shape(attention, half, (end - first) * page), element_type(layout_.type));
    block.node->name = fmt::format("{}{}_{}_{}", kPastPrefix, port.layer, static_cast<int>(half), port.index);
    blocks.push_back(
        slice(block, layout_.is_transposed(half) ? 3 : 2, 0, (std::min(end, places) - first) * page));
    first = end;
  }
  return blocks;
}

Operations::MixerOutput Operations::attend(const MixerInput& qkv, int layer) {
  const model::Attention& attention = spec_.attention(layer);
  const std::int64_t past = std::int64_t{tier_.places_of(kv_group(spec_, layer))} * layout_.page_tokens;
  AttentionInputs in{
      .q = slice(qkv.q, 2, 0, tier_.rows),
      .keys = past_blocks(layer, KvHalf::keys),
      .values = past_blocks(layer, KvHalf::values),
      .mask = trace_.input({Port::mask, mask_layer(spec_, layer)}, {1, 1, tier_.rows, past + tier_.rows}),
      .transposes_values = layout_.transposes_values};
  if (spec_.is_head(model::HeadKind::assistant)) {
    in.mask = slice(in.mask, 3, 0, past);  // It has no keys of its own.
  } else {
    const MixerInput& fresh = stored_.at(attention.kv_source.value_or(layer));
    in.keys.push_back(slice(fresh.k, 2, 0, tier_.rows));
    in.values.push_back(slice(fresh.v, layout_.transposes_values ? 3 : 2, 0, tier_.rows));
  }
  if (attention.has_sinks) in.sinks = vector(model_.norms.at({layer, Role::sinks}));
  return {pad_with_zeros(attend_to_blocks(in, is_for_npu_), 2, rows_ - tier_.rows)};
}

Operations::MixerInput Operations::project_recurrent(const Rows& x, int layer) {
  Values parts;
  for (const model::Projection& projection : model::recurrent_projections(spec_.layers[layer]))
    parts.push_back(plain(project(x, {layer, projection.role})));
  const Value all = nodes::concat(parts, 2);
  trace_.output({Port::projections, 0, static_cast<int>(size_of(all, 2))}, all);
  return {};
}

// A recurrence needs float32, and goes token by token. An NPU can do neither.
Operations::MixerOutput Operations::recur(const MixerInput& /*projections*/, int layer) {
  const int width = spec_.layers[layer].mixed_size();
  trace_.hand_to_host(Step::recur, layer);
  return {trace_.input({Port::recurred, 0, width}, {1, rows_, width})};
}

Rows Operations::merge_heads(const MixerOutput& mixed, int layer) const {
  const float factor = ranges_.branch(layer, model::mixer_output_role(spec_.layers[layer]));
  if (spec_.layers[layer].is_recurrent()) return {mixed.value, factor};  // The host has divided it.
  const Value heads = swap_rows_and_heads(mixed.value);
  return {held_at({reshape(mixed.is_gated ? heads * sigmoid(output_gates_) : heads, {1, rows_, -1})}, factor),
          factor};
}

Rows Operations::gate(const Rows& x, int layer, const model::Mlp& mlp, int expert) {
  const float factor = ranges_.branch(layer, Role::down);
  const Rows up = project(x, {layer, Role::up, expert}, factor);
  if (mlp.activation == model::Activation::plain_gelu) return {gelu(plain(up))};
  if (mlp.activation == model::Activation::plain_erf_gelu) return {erf_gelu(plain(up))};
  if (!mlp.has_gate()) {
    const Value positive = relu(held_at(up, factor));
    return {positive * plain({positive, factor}), factor};
  }
  const Value gates = plain(project(x, {layer, Role::gate, expert}));
  if (mlp.activation != model::Activation::clamped_silu)
    return {(mlp.activation == model::Activation::gelu ? gelu : silu)(gates)*held_at(up, factor), factor};
  const Value limited = clamp(gates, -base::kLargestHalf, 7);
  return {
      limited * sigmoid(limited * scalar(1.702F)) * held_at({clamp(plain(up), -7, 7) + scalar(1)}, factor),
      factor};
}

Rows Operations::run_expert(const Rows& x, int layer, int expert) {
  return project(gate(x, layer, spec_.layers[layer].experts()->expert, expert), {layer, Role::down, expert});
}

void Operations::route(const Rows& x, int layer) {
  trace_.output({Port::router_scores, 0, spec_.layers[layer].experts()->count},
                plain(project(x, {layer, Role::router})));
}

// A static graph cannot choose its weights. So the host does that, and runs a graph that takes them as
// inputs.
void Operations::add_experts(Rows& sum, const Rows& x, int layer) {
  const model::Experts& experts = *spec_.layers[layer].experts();
  if (experts.shared_size > 0) {
    Rows shared = run_expert(x, layer, experts.shared_number());
    if (experts.gates_shared)
      shared.value = shared.value * sigmoid(plain(project(x, {layer, Role::shared_router})));
    add(sum, shared);
  }
  trace_.output({Port::expert_input, 0, spec_.hidden_size}, x.value);
  trace_.hand_to_host(Step::mix_experts, layer);
  add(sum, rows_input({Port::expert_sum, 0, spec_.hidden_size}, spec_.hidden_size,
                      ranges_.branch(layer, Role::down)));
}

// A layer's input is the mean of a normed projection and a scaled embedding, times the root of 2.
void Operations::make_layer_inputs(const Rows& embeddings) {
  const int size = spec_.layer_input_size, layers = spec_.layer_count();
  Rows projected = project(embeddings, Role::layer_input_projection);
  projected.value = reshape(projected.value, {1, std::int64_t{rows_} * layers, size});
  const Value normed = reshape(plain(norm(projected, Role::layer_input_norm)), {1, rows_, -1});
  const Value embedded =
      plain(rows_input({Port::layer_embeddings}, size * layers, std::sqrt(static_cast<float>(size))));
  layer_inputs_ =
      split((normed + embedded) * scalar(std::numbers::sqrt2_v<float> / 2), 2, Sizes(layers, size));
}

Rows Operations::gate_layer_input(const Rows& x, int layer) {
  return {gelu(plain(project(x, {layer, Role::layer_input_gate}))) * layer_inputs_[layer]};
}

void Operations::write_logits(const Rows& x) {
  const Rows logits = project(x, Role::lm_head);
  const float cap = spec_.logit_cap;
  trace_.output({Port::logits}, cap != 0 ? nodes::tanh(held_at(logits, cap)) * scalar(cap) : plain(logits));
}

}  // namespace octavo::openvino
