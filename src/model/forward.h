#pragma once

#include "model/model.h"

// The forward pass of every model, written once. A backend supplies the operations, as the class `Ops`, and
// owns the loop, so that it can cut a graph or drop rows between the parts:
//
//   residual = embed(ops, spec)
//   for each layer:
//     input = before_mixer(ops, spec, layer, residual)
//     mixed = mix(ops, spec, layer, input)
//     after_mixer(ops, spec, layer, mixed, residual)
//   write_logits(ops, residual)
//
// An operation may compute its result at once, leave it for the next operation to fuse, or add nodes to a
// graph. `Ops` has these members:
//
//   Rows                             a vector for each row of the batch
//   MixerInput, MixerOutput          the rows' queries, keys and values; the attention heads' results
//   embed()                          the rows' given inputs, or else their tokens' embeddings, times the
//                                    spec's scale, plus those of their positions and types
//   start_residual(x)                makes x the residual stream
//   norm(x, weight, parts = 1)       the spec's kind of norm, over each of `parts` equal parts of x
//   concat(x, y)                     puts two vectors side by side
//   project(x, weight)               multiplies by a matrix, adds its bias, and applies its scale
//   add(residual, x)
//   project_and_add(residual, x, weight)
//   project_qkv(x, layer)
//   norm_qk(qkv, q_weight, k_weight) an RMS norm over each query head and key head
//   scale_queries(qkv, layer)        multiplies each row's queries by the layer's scale at its position
//   rotate_and_store(qkv, layer)     applies RoPE, and gives the new keys and values to the KV cache
//   attend(qkv, layer)               attends to the KV cache and to the new rows
//   merge_heads(attended, layer)     puts the attention heads side by side; only a projection reads that
//   gate(x, layer, mlp)              activation(gate(x)) * up(x); only a projection reads that
//   write_logits(x)                  applies the LM head, and the spec's cap
//   choose_state(f, g)               f(features) or g(state), by what the batch gives an EAGLE-3 head
//   pack(x)                          x in the form that projections read, for several of them to share
//   route(x, layer)                  chooses each row's experts, from packed rows
//   add_experts(sum, x, layer)       adds the weighted results of the experts that were chosen last
//   zeros(), apply_norm(x)           a sum to start from; x with its norm computed, ready to be added to
//   project_recurrent(x, layer)      all of a recurrent mixer's input projections, as a MixerInput
//   recur(projections, layer)        its convolution, recurrence and gated norm
//   gate_heads(attended)             scales by the sigmoid of the gates, which project_qkv has also projected
//   norm_values(qkv, weight)         an RMS norm over each value head
//   make_layer_inputs(embeddings)    each row's input for each layer
//   gate_layer_input(x, layer)       gelu(gate(x)) * the layer's input
//   scale(residual, weight)
//   project_to_features(x)           widens an assistant's output to the size of its target's features
namespace octavo::model {

template <class Ops>
using Rows = typename Ops::Rows;

namespace detail {

template <class Ops>
Rows<Ops> head_state(Ops& ops, const HeadSpec& head) {
  const auto from_features = [&](Rows<Ops> features) {
    if (head.feature_norms > 0) features = ops.norm(features, Role::feature_norm, head.feature_norms);
    return head.kind == HeadKind::eagle3 ? ops.project(features, Role::feature_projection) : features;
  };
  const auto from_output = [&](Rows<Ops> output) {
    if (head.feeds_normed_state) output = ops.norm(output, Role::final_norm);
    return head.kind == HeadKind::assistant ? ops.project_to_features(output) : output;
  };
  return ops.choose_state(from_features, from_output);
}

template <class Ops>
Rows<Ops> head_residual(Ops& ops, const HeadSpec& head) {
  Rows<Ops> state = head_state(ops, head);
  if (head.kind == HeadKind::eagle3)
    return head.norm_before_residual ? ops.norm(state, Role::state_norm) : state;
  Rows<Ops> embedding = ops.embed();
  if (head.kind == HeadKind::mtp) {
    embedding = ops.norm(embedding, Role::embedding_norm);
    state = ops.norm(state, Role::state_norm);
  }
  return ops.project(ops.concat(embedding, state), Role::feature_projection);
}

template <class Ops>
Rows<Ops> branch_input(Ops& ops, const ModelSpec& spec, const Rows<Ops>& residual, WeightId norm) {
  return spec.layers[norm.layer].norms == Norms::after_residual ? residual : ops.norm(residual, norm);
}

// The first layer of an EAGLE-3 head reads the token's embedding and the state, side by side.
template <class Ops>
Rows<Ops> read_residual(Ops& ops, const ModelSpec& spec, int layer, const Rows<Ops>& residual) {
  if (!spec.reads_embedding_beside_state(layer))
    return branch_input(ops, spec, residual, {layer, Role::mixer_norm});
  const Rows<Ops> state =
      spec.drafting_head->norm_before_residual ? residual : ops.norm(residual, Role::state_norm);
  return ops.concat(ops.norm(ops.embed(), {layer, Role::mixer_norm}), state);
}

// Projects a branch's result to the width of the residual stream, and adds it.
template <class Ops, class Result>
void add_branch(Ops& ops, const ModelSpec& spec, Rows<Ops>& residual, const Result& x, WeightId projection,
                Role norm_after) {
  const Norms norms = spec.layers[projection.layer].norms;
  if (norms == Norms::before_and_after_branches)
    return ops.add(residual, ops.norm(ops.project(x, projection), {projection.layer, norm_after}));
  ops.project_and_add(residual, x, projection);
  if (norms == Norms::after_residual)
    residual = ops.apply_norm(ops.norm(residual, {projection.layer, norm_after}));
}

template <class Ops>
void add_mlp_and_experts(Ops& ops, int layer, const Mlp& mlp, Rows<Ops>& residual) {
  const auto normed = [&](const Rows<Ops>& x, Role weight) { return ops.norm(x, {layer, weight}); };
  Rows<Ops> sum = ops.zeros();
  ops.route(ops.pack(normed(residual, Role::router_norm)), layer);
  ops.add_experts(sum, ops.pack(normed(residual, Role::experts_norm)), layer);
  sum = ops.apply_norm(normed(sum, Role::after_experts_norm));
  const Rows<Ops> dense =
      ops.project(ops.gate(normed(residual, Role::mlp_norm), layer, mlp), {layer, Role::down});
  ops.add(sum, normed(dense, Role::after_dense_norm));
  ops.add(residual, normed(sum, Role::after_mlp_norm));
}

template <class Ops>
void add_mlp(Ops& ops, const ModelSpec& spec, int layer, Rows<Ops>& residual) {
  const Mlp* mlp = spec.layers[layer].dense_mlp();
  const Rows<Ops> x = branch_input(ops, spec, residual, {layer, Role::mlp_norm});
  if (spec.layers[layer].experts() != nullptr) {
    if (mlp != nullptr) return add_mlp_and_experts(ops, layer, *mlp, residual);
    const auto& packed = ops.pack(x);
    ops.route(packed, layer);
    return ops.add_experts(residual, packed, layer);
  }
  add_branch(ops, spec, residual, ops.gate(x, layer, *mlp), {layer, Role::down}, Role::after_mlp_norm);
}

}  // namespace detail

// Returns the residual stream as it enters the first layer.
template <class Ops>
Rows<Ops> embed(Ops& ops, const ModelSpec& spec) {
  Rows<Ops> residual =
      ops.start_residual(spec.drafting_head ? detail::head_residual(ops, *spec.drafting_head) : ops.embed());
  if (spec.layers[0].norms == Norms::after_residual)
    residual = ops.apply_norm(ops.norm(residual, Role::embedding_norm));
  if (spec.layer_input_size > 0) ops.make_layer_inputs(residual);
  return residual;
}

// The part of a layer before the rows see each other.
template <class Ops>
typename Ops::MixerInput before_mixer(Ops& ops, const ModelSpec& spec, int layer, const Rows<Ops>& residual) {
  if (!spec.layers[layer].has_mixer()) return {};
  const Rows<Ops> x = detail::read_residual(ops, spec, layer, residual);
  if (spec.layers[layer].is_recurrent()) return ops.project_recurrent(x, layer);
  const Attention& attention = spec.attention(layer);
  auto qkv = ops.project_qkv(x, layer);
  if (attention.qk_norm) qkv = ops.norm_qk(qkv, {layer, Role::q_norm}, {layer, Role::k_norm});
  if (attention.v_norm) qkv = ops.norm_values(qkv, {layer, Role::v_norm});
  if (attention.query_scale) qkv = ops.scale_queries(qkv, layer);
  return ops.rotate_and_store(qkv, layer);
}

// The only part that reads the KV cache or a recurrent state. It has no matrices.
template <class Ops>
typename Ops::MixerOutput mix(Ops& ops, const ModelSpec& spec, int layer,
                              const typename Ops::MixerInput& input) {
  if (!spec.layers[layer].has_mixer()) return {};
  if (spec.layers[layer].is_recurrent()) return ops.recur(input, layer);
  if (spec.attention(layer).output_gate != OutputGate::none) return ops.gate_heads(ops.attend(input, layer));
  return ops.attend(input, layer);
}

// Adds the mixer's result to the residual stream, and then the MLP's.
template <class Ops>
void after_mixer(Ops& ops, const ModelSpec& spec, int layer, const typename Ops::MixerOutput& mixed,
                 Rows<Ops>& residual) {
  const LayerSpec& own = spec.layers[layer];
  if (own.has_mixer()) {
    const WeightId output{layer, mixer_output_role(own)};
    detail::add_branch(ops, spec, residual, ops.merge_heads(mixed, layer), output, Role::after_mixer_norm);
  }
  if (own.has_mlp()) detail::add_mlp(ops, spec, layer, residual);
  if (spec.layer_input_size > 0) {
    detail::add_branch(ops, spec, residual, ops.gate_layer_input(residual, layer),
                       {layer, Role::layer_input_output}, Role::after_layer_input_norm);
  }
  if (own.scales_output) ops.scale(residual, {layer, Role::output_scale});
}

template <class Ops>
void write_logits(Ops& ops, const Rows<Ops>& residual) {
  ops.write_logits(ops.norm(residual, Role::final_norm));
}

}  // namespace octavo::model
