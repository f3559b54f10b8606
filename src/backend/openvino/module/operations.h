#pragma once

#include <memory>
#include <openvino/core/model.hpp>
#include <vector>

#include "backend/openvino/module/port.h"
#include "backend/openvino/module/weights.h"
#include "model/operations.h"

namespace octavo::openvino {

struct Graph {
  std::shared_ptr<ov::Model> model;
  std::vector<Port> inputs, outputs;  // In the order of the model's own.
};

// The part of the KV cache that a graph reads.
struct Past {
  int places = 0;
  int page_tokens = 0;
  KvType type = KvType::f16;
};

// Layers that see the same slots share the mask of the first of them, which this returns.
int mask_layer(const model::ModelSpec& spec, int layer);

// The operations of model/forward.h. Each adds nodes to one static graph of `rows` rows.
class Operations {
 public:
  using Value = nodes::Value;
  using Rows = Value;  // [1, rows, width]
  // Each is [1, rows, heads, head_size] until `rotate_and_store`, and [1, heads, rows, head_size] after it.
  struct MixerInput {
    Value q, k, v;
  };
  using MixerOutput = Value;  // [1, heads, rows, head_size]

  static constexpr bool has(model::Operation /*optional*/) { return false; }

  // Only `attend` needs `past`.
  Operations(const model::Model& model, Weights& weights, int rows, const Past& past = {})
      : model_(model), spec_(model.spec), weights_(weights), rows_(rows), past_(past) {}

  // The graph's ports. Asking twice for an input gives the same one.
  Rows rows_input(Port port, int width);
  Value heads_input(Port port, int heads, int head_size);
  void output(Port port, const Value& value);
  Graph finish(const std::string& name);

  Rows embed();
  Rows start_residual(const Rows& x);
  Rows norm(const Rows& x, model::WeightId weight, int parts = 1) const;
  static Rows concat(const Rows& first, const Rows& second);
  Rows project(const Rows& x, model::WeightId weight);
  static void add(Rows& residual, const Rows& x);
  void project_and_add(Rows& residual, const Rows& x, model::WeightId weight);

  MixerInput project_qkv(const Rows& x, int layer);
  MixerInput norm_qk(const MixerInput& qkv, model::WeightId q_weight, model::WeightId k_weight) const;
  MixerInput scale_queries(const MixerInput& qkv, int layer);
  MixerInput rotate_and_store(const MixerInput& qkv, int layer);
  MixerOutput attend(const MixerInput& qkv, int layer);
  Rows merge_heads(const MixerOutput& attended, int layer) const;

  Rows gate(const Rows& x, int layer, const model::Mlp& mlp);
  void write_logits(const Rows& x);

  // A static graph cannot branch, so it computes both.
  template <class FromFeatures, class FromState>
  Rows choose_state(const FromFeatures& from_features, const FromState& from_state) {
    const Rows first = from_features(rows_input({Port::features}, spec_.eagle3->feature_size));
    return choose(first, from_state(rows_input({Port::state}, spec_.hidden_size)));
  }

 private:
  Value input(Port port, const nodes::Sizes& shape, ov::element::Type type = ov::element::f32);
  Rows choose(const Rows& first, const Rows& second);

  const model::Model& model_;
  const model::ModelSpec& spec_;
  Weights& weights_;
  int rows_;
  Past past_;
  Graph graph_;
  ov::ParameterVector parameters_;
  ov::OutputVector results_;
};

}  // namespace octavo::openvino
