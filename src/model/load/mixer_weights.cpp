// WeightReader's functions for each kind of mixer.

#include <cmath>

#include "base/fail.h"
#include "base/math.h"
#include "model/load/weight_reader.h"

namespace octavo::model {
namespace {

RowOrder qk_row_order(const Attention& attention, const TensorLayout& layout) {
  const int pairs = static_cast<int>(attention.rope.frequencies.size());
  const bool rotates_a_part = pairs > 0 && 2 * pairs < attention.head_size && !layout.rope_spans_head;
  if (!layout.interleaved_rope && !rotates_a_part) return {};
  return {.head_size = attention.head_size, .rotating_pairs = pairs, .interleaved = layout.interleaved_rope};
}

}  // namespace

void WeightReader::read_mixer(int layer, const Attention& attention) {
  if (attention.heads % attention.kv_heads != 0 || attention.head_size % 2 != 0) {
    fail(ErrorKind::bad_file, "{}: {} heads of size {} with {} key-value heads make no valid attention",
         tensors_.source(), attention.heads, attention.head_size, attention.kv_heads);
  }
  const RowOrder order = qk_row_order(attention, layout_);
  read_qkv(layer, attention, order);
  if (layout_.requires_qkv_bias) {
    for (const Role role : {Role::q, Role::k, Role::v}) {
      Linear& linear = model_.linears.at({layer, role});
      linear.bias = tensors_.vector(name({layer, role}) + ".bias", linear.weight.rows, linear.weight.order);
    }
  }
  if (attention.output_gate != OutputGate::none && !layout_.queries_hold_gates)
    read_linears(layer, model_.spec.hidden_size, {{Role::output_gate, attention.gate_size()}});
  read_linears(layer, attention.query_size(), {{Role::o, model_.spec.hidden_size}});
  if (attention.has_sinks) read_vector({layer, Role::sinks}, attention.heads);
  if (attention.v_norm) model_.norms[{layer, Role::v_norm}].assign(attention.head_size, 1);

  if (!attention.qk_norm) return;
  std::vector<float>& q_norm = read_norm({layer, Role::q_norm}, attention.head_size, order);
  if (!attention.kv_source) read_norm({layer, Role::k_norm}, attention.head_size, order);
  if (const std::optional<double> size = layout_.head_size_for_scores) {
    const auto factor = static_cast<float>(std::sqrt(attention.head_size / *size));
    for (float& weight : q_norm) weight *= factor;
  }
}

void WeightReader::read_qkv(int layer, const Attention& attention, RowOrder order) {
  const int columns = model_.spec.hidden_size * (model_.spec.reads_embedding_beside_state(layer) ? 2 : 1);
  const Output q{Role::q, attention.query_size(), order}, k{Role::k, attention.kv_size(), order},
      v{Role::v, attention.kv_size()};
  if (attention.kv_source) {
    read_linears(layer, columns, {q});
    for (const Role role : {Role::k, Role::v, Role::k_norm}) tensors_.ignore(name({layer, role}) + ".weight");
  } else if (layout_.queries_hold_gates) {
    read_gated_queries(layer, attention, order);
    read_linears(layer, columns, {k, v});
  } else if (layout_.keys_serve_as_values && attention.window == 0 &&
             !tensors_.contains(name({layer, Role::v}) + ".weight")) {
    read_linears(layer, columns, {q, k});
    model_.linears[{layer, Role::v}] = model_.linears.at({layer, Role::k});
  } else {
    read_linears(layer, columns, {q, k, v});
  }
}

void WeightReader::read_gated_queries(int layer, const Attention& attention, RowOrder order) {
  const RowOrder plain{.head_size = attention.head_size, .rotating_pairs = attention.head_size / 2};
  Matrix both = tensors_.stacked(name({layer, Role::q}) + ".weight", 1, 2 * attention.query_size(),
                                 model_.spec.hidden_size);
  both.rows /= 2;
  for (const Role role : {Role::q, Role::output_gate}) {
    both.order = role == Role::q && order.head_size > 0 ? order : plain;
    both.order.parts = 2;
    both.order.part = role == Role::q ? 0 : 1;
    model_.linears[{layer, role}] = {both};
  }
}

void WeightReader::read_convolution(int layer, int channels, int taps) {
  if (taps < 2)
    fail(ErrorKind::bad_file, "{}: a convolution with one tap is not supported", tensors_.source());
  model_.norms[{layer, Role::convolution}] =
      tensors_.flat(name({layer, Role::convolution}), {channels, taps});
  read_vector_or_zeros({layer, Role::convolution_bias}, channels);
}

void WeightReader::read_decays(int layer, int heads) {
  read_vector({layer, Role::decay_bias}, heads);
  for (float& rate : read_vector({layer, Role::decay_rate}, heads)) {
    if (layout_.decay_rates_are_logs) rate = static_cast<float>(-base::math::exp(double{rate}));
  }
}

void WeightReader::read_mixer(int layer, const DeltaNet& delta_net) {
  const int heads = delta_net.value_heads, hidden = model_.spec.hidden_size;
  if (heads % delta_net.key_heads != 0)
    fail(ErrorKind::bad_file, "{}: {} value heads cannot share {} key heads", tensors_.source(), heads,
         delta_net.key_heads);
  read_linears(
      layer, hidden,
      {{Role::recurrent_input, delta_net.channels()}, {Role::recurrent_gate, delta_net.output_size()}});
  read_linears(layer, hidden, {{Role::write_strength, heads}, {Role::decay, heads}});
  read_linears(layer, delta_net.output_size(), {{Role::recurrent_output, hidden}});
  read_convolution(layer, delta_net.channels(), delta_net.taps);
  read_decays(layer, heads);
  read_vector({layer, Role::recurrent_norm}, delta_net.value_size);
}

void WeightReader::read_mixer(int layer, const ShortConv& short_conv) {
  read_linears(layer, model_.spec.hidden_size, {{Role::recurrent_input, 3 * short_conv.size}});
  read_linears(layer, short_conv.size, {{Role::recurrent_output, model_.spec.hidden_size}});
  read_convolution(layer, short_conv.size, short_conv.taps);
}

void WeightReader::read_mixer(int layer, const Mamba2& mamba) {
  const int size = mamba.output_size(), hidden = model_.spec.hidden_size;
  if (mamba.heads % mamba.groups != 0)
    fail(ErrorKind::bad_file, "{}: {} Mamba heads cannot form {} groups", tensors_.source(), mamba.heads,
         mamba.groups);
  read_linears(
      layer, hidden,
      {{Role::recurrent_gate, size}, {Role::recurrent_input, mamba.channels()}, {Role::decay, mamba.heads}});
  read_linears(layer, size, {{Role::recurrent_output, hidden}});
  read_convolution(layer, mamba.channels(), mamba.taps);
  read_decays(layer, mamba.heads);
  read_vector({layer, Role::skip}, mamba.heads);
  const int parts = layout_.mamba_norm_has_groups ? mamba.groups : 1;
  model_.norms[{layer, Role::recurrent_norm}] =
      tensors_.flat(name({layer, Role::recurrent_norm}), {parts, size / parts});
}

}  // namespace octavo::model
