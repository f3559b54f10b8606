#include "backend/openvino/module/graphs.h"

#include "base/fail.h"
#include "model/forward.h"

namespace octavo::openvino {

using nodes::Value;

void require_graphs_for(const model::ModelSpec& spec) {
  model::require_operations(spec, Operations::has, "openvino");
  // All layers share one attention graph, and one layout of the KV pool.
  const auto shape = [](const model::Attention& attention) {
    return std::tuple(attention.heads, attention.kv_heads, attention.head_size);
  };
  for (int layer = 0; layer < spec.layer_count(); ++layer) {
    if (spec.first_layer_with_same(shape, layer) == 0) continue;
    fail(ErrorKind::invalid_argument,
         "the openvino backend lacks the operation 'attention with other heads in some layers', which layer "
         "{} needs; use backend cpu",
         layer);
  }
}

Graph GraphBuilder::between_attentions(int index) const {
  Operations ops(model_, weights_, rows_);
  Value residual;
  if (index == 0) {
    residual = model::embed(ops, spec_);
  } else {
    const model::Attention& before = spec_.attention(index - 1);
    residual = ops.rows_input({Port::hidden, index - 1}, spec_.hidden_size);
    const Value attended = ops.heads_input({Port::attended}, before.heads, before.head_size);
    model::after_mixer(ops, spec_, index - 1, attended, residual);
    ops.output({Port::hidden, index}, residual);
  }
  if (index < spec_.layer_count())
    ops.output({Port::queries}, model::before_mixer(ops, spec_, index, residual).q);
  return ops.finish("between_attentions");
}

Graph GraphBuilder::attention(const Past& past, int rows) const {
  Operations ops(model_, weights_, rows_, past);
  const model::Attention& shape = spec_.attention(0);
  const auto first_rows = [&](Port::Kind kind, int heads) {
    const Value all = ops.heads_input({kind}, heads, shape.head_size);
    return rows < rows_ ? nodes::slice(all, 2, 0, rows) : all;
  };
  const Operations::MixerInput qkv{first_rows(Port::queries, shape.heads),
                                   first_rows(Port::keys, shape.kv_heads),
                                   first_rows(Port::values, shape.kv_heads)};
  const Value attended = model::mix(ops, spec_, 0, qkv);
  ops.output({Port::attended}, rows < rows_ ? nodes::pad_with_zeros(attended, 2, rows_ - rows) : attended);
  return ops.finish("attention");
}

Graph GraphBuilder::all_layers(const Past& past) const {
  Operations ops(model_, weights_, rows_, past);
  Value residual = model::embed(ops, spec_);
  for (int layer = 0; layer < spec_.layer_count(); ++layer) {
    const Operations::MixerInput qkv = model::before_mixer(ops, spec_, layer, residual);
    model::after_mixer(ops, spec_, layer, model::mix(ops, spec_, layer, qkv), residual);
    ops.output({Port::hidden, layer + 1}, residual);
  }
  return ops.finish("all_layers");
}

Graph GraphBuilder::lm_head() const {
  Operations ops(model_, weights_, rows_);
  model::write_logits(ops, ops.rows_input({Port::hidden, spec_.layer_count()}, spec_.hidden_size));
  return ops.finish("lm_head");
}

}  // namespace octavo::openvino
