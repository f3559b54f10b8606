#pragma once

#include <variant>

#include "base/fail.h"
#include "base/overloaded.h"
#include "model/spec.h"
#include "model/weights.h"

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
//   embed()                          the embeddings of the rows' tokens, times the spec's scale
//   start_residual(x)                makes x the residual stream
//   norm(x, weight, parts = 1)       an RMS norm, over each of `parts` equal parts of x
//   concat(x, y)                     puts two vectors side by side
//   project(x, weight)               multiplies by a matrix, and adds its bias
//   add(residual, x)
//   project_and_add(residual, x, weight)
//   project_qkv(x, layer)
//   norm_qk(qkv, q_weight, k_weight) an RMS norm over each query head and key head
//   scale_queries(qkv, layer)        multiplies each row's queries by the layer's scale at its position
//   rotate_and_store(qkv, layer)     applies RoPE, and gives the new keys and values to the KV cache
//   attend(qkv, layer)               attends to the KV cache and to the new rows
//   merge_heads(attended, layer)     puts the attention heads side by side; only a projection reads that
//   gate(x, layer, mlp)              activation(gate(x)) * up(x); only a projection reads that
//   write_logits(x)                  applies the LM head
//   choose_state(f, g)               f(features) or g(state), by what the batch gives an EAGLE-3 head
//
// It may lack these, and then `require_operations` refuses the models that need them:
//
//   add_experts(residual, x, layer, experts)
//   gate_heads(attended, layer)      scales by the sigmoid of the gates, which project_qkv has also projected
//   project_delta_net(x, layer)      all of a DeltaNet's projections, as a MixerInput
//   delta_net(projections, layer)    the convolution, the recurrence, and the gated norm of each head's
//   result
namespace octavo::model {

template <class Ops>
using Rows = typename Ops::Rows;

template <class Ops>
concept HasExperts = requires {
  &Ops::add_experts;
};

template <class Ops>
concept HasOutputGate = requires {
  &Ops::gate_heads;
};

template <class Ops>
concept HasDeltaNet = requires {
  &Ops::delta_net;
};

// A backend calls this before anything else. `backend` is its name, for the error.
template <class Ops>
void require_operations(const ModelSpec& spec, std::string_view backend) {
  const auto require = [&](bool is_present, std::string_view operation) {
    if (is_present) return;
    fail(ErrorKind::invalid_argument,
         "the {} backend lacks the operation '{}', which this {} model needs; use backend cpu", backend,
         operation, spec.family);
  };
  for (const LayerSpec& layer : spec.layers) {
    if (!layer.has_attention()) require(HasDeltaNet<Ops>, "delta_net");
    if (layer.has_attention() && layer.attention().has_output_gate) require(HasOutputGate<Ops>, "gate_heads");
    if (!std::holds_alternative<Experts>(layer.mlp)) continue;
    require(HasExperts<Ops>, "experts");
    if (layer.norms != Norms::before_branches)
      fail(ErrorKind::bad_file, "no backend has the operation 'norm after experts'; use another model");
  }
}

namespace detail {

template <class Ops>
Rows<Ops> eagle3_residual(Ops& ops, const Eagle3& eagle3) {
  const auto from_features = [&](Rows<Ops> features) {
    if (eagle3.feature_norms > 0) features = ops.norm(features, Role::feature_norm, eagle3.feature_norms);
    return ops.project(features, Role::feature_projection);
  };
  const auto from_state = [&](const Rows<Ops>& state) {
    return eagle3.feeds_normed_state ? ops.norm(state, Role::final_norm) : state;
  };
  const Rows<Ops> state = ops.choose_state(from_features, from_state);
  return eagle3.norm_before_residual ? ops.norm(state, Role::state_norm) : state;
}

// The first layer of an EAGLE-3 head reads the token's embedding and the state, side by side.
template <class Ops>
Rows<Ops> read_residual(Ops& ops, const ModelSpec& spec, int layer, const Rows<Ops>& residual) {
  if (!spec.eagle3 || layer > 0) return ops.norm(residual, {layer, Role::mixer_norm});
  const Rows<Ops> state = spec.eagle3->norm_before_residual ? residual : ops.norm(residual, Role::state_norm);
  return ops.concat(ops.norm(ops.embed(), {layer, Role::mixer_norm}), state);
}

}  // namespace detail

// Returns the residual stream as it enters the first layer.
template <class Ops>
Rows<Ops> embed(Ops& ops, const ModelSpec& spec) {
  return ops.start_residual(spec.eagle3 ? detail::eagle3_residual(ops, *spec.eagle3) : ops.embed());
}

// The part of a layer before the rows see each other.
template <class Ops>
typename Ops::MixerInput before_mixer(Ops& ops, const ModelSpec& spec, int layer, const Rows<Ops>& residual) {
  const Rows<Ops> x = detail::read_residual(ops, spec, layer, residual);
  if constexpr (HasDeltaNet<Ops>) {
    if (!spec.layers[layer].has_attention()) return ops.project_delta_net(x, layer);
  }
  const Attention& attention = spec.attention(layer);
  auto qkv = ops.project_qkv(x, layer);
  if (attention.qk_norm) qkv = ops.norm_qk(qkv, {layer, Role::q_norm}, {layer, Role::k_norm});
  if (attention.query_scale) qkv = ops.scale_queries(qkv, layer);
  return ops.rotate_and_store(qkv, layer);
}

// The only part that reads the KV cache or a recurrent state. It has no matrices.
template <class Ops>
typename Ops::MixerOutput mix(Ops& ops, const ModelSpec& spec, int layer,
                              const typename Ops::MixerInput& input) {
  if constexpr (HasDeltaNet<Ops>) {
    if (!spec.layers[layer].has_attention()) return ops.delta_net(input, layer);
  }
  if constexpr (HasOutputGate<Ops>) {
    if (spec.attention(layer).has_output_gate) return ops.gate_heads(ops.attend(input, layer), layer);
  }
  return ops.attend(input, layer);
}

// Adds the mixer's result to the residual stream, and then the MLP's.
template <class Ops>
void after_mixer(Ops& ops, const ModelSpec& spec, int layer, const typename Ops::MixerOutput& mixed,
                 Rows<Ops>& residual) {
  const auto add_branch = [&](const auto& x, Role projection, Role norm_after) {
    if (spec.layers[layer].norms == Norms::before_and_after_branches) {
      ops.add(residual, ops.norm(ops.project(x, {layer, projection}), {layer, norm_after}));
    } else {
      ops.project_and_add(residual, x, {layer, projection});
    }
  };
  const Role output = spec.layers[layer].has_attention() ? Role::o : Role::recurrent_output;
  add_branch(ops.merge_heads(mixed, layer), output, Role::after_mixer_norm);

  const Rows<Ops> x = ops.norm(residual, {layer, Role::mlp_norm});
  const auto add_mlp = [&](const Mlp& mlp) {
    add_branch(ops.gate(x, layer, mlp), Role::down, Role::after_mlp_norm);
  };
  const auto add_experts = [&]([[maybe_unused]] const Experts& experts) {
    if constexpr (HasExperts<Ops>) ops.add_experts(residual, x, layer, experts);
  };
  std::visit(base::Overloaded{add_mlp, add_experts}, spec.layers[layer].mlp);
}

template <class Ops>
void write_logits(Ops& ops, const Rows<Ops>& residual) {
  ops.write_logits(ops.norm(residual, Role::final_norm));
}

}  // namespace octavo::model
