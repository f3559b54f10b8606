#pragma once

#include "backend/openvino/activation_ranges.h"
#include "backend/openvino/graph/trace.h"
#include "backend/openvino/graph/weights.h"

namespace octavo::openvino {

// Layers that see the same slots share the mask of the first of them, which this returns.
int mask_layer(const model::ModelSpec& spec, int layer);

// Likewise for the cosines and the sines.
int rope_layer(const model::ModelSpec& spec, int layer);

// What all of a backend's graphs are built from. All that it refers to must outlive it.
struct GraphSource {
  const model::Model& model;
  const ActivationRanges& ranges;
  const Settings& settings;
  Weights& weights;
};

// How much of the KV cache the graphs read, and how many of their rows attend. Later rows get zeros.
struct Tier {
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a pointer in the generated comparison
  auto operator<=>(const Tier&) const = default;
  int longest() const { return std::max(places, window_places); }
  int places_of(KvGroup group) const { return group == KvGroup::full ? places : window_places; }

  int places = 0, window_places = 0;
  int rows = 0;
};

// The operations of model/forward.h. Each adds nodes to a trace of static graphs with `rows` rows.
class Operations {
 public:
  using Value = nodes::Value;
  // The true numbers are those of `value` times `factor`, as ActivationRanges explains.
  struct Rows {
    Value value;  // [1, rows, width]
    float factor = 1;
  };
  // Each is [1, rows, heads, head_size] until `rotate_and_store`, and [1, heads, rows, head_size] after it. A
  // layer that reads another's KV has only queries.
  struct MixerInput {
    Value q, k, v;
  };
  struct MixerOutput {
    Value value;  // Of attention, [1, heads, rows, head_size].
    bool is_gated = false;
  };

  // Only `attend` needs `tier`, and the number of places in the pools.
  Operations(const GraphSource& source, const StageSettings& stage, int rows, Tier tier = {},
             int capacity = 0);

  Trace& trace() { return trace_; }
  Rows rows_input(Port port, int width, float factor);

  Rows embed();
  Rows start_residual(const Rows& x);
  Rows norm(const Rows& x, model::WeightId weight, int parts = 1);
  static Rows apply_norm(const Rows& x) { return x; }
  static Rows zeros() { return {}; }
  static Rows pack(const Rows& x);
  static Rows concat(const Rows& first, const Rows& second);
  Rows project(const Rows& x, model::WeightId weight) { return project(x, weight, x.factor); }
  static void add(Rows& residual, const Rows& x);
  void project_and_add(Rows& residual, const Rows& x, model::WeightId weight) {
    add(residual, project(x, weight));
  }
  void scale(Rows& residual, model::WeightId weight);

  MixerInput project_qkv(const Rows& x, int layer);
  MixerInput norm_qk(MixerInput qkv, model::WeightId q_weight, model::WeightId k_weight);
  MixerInput norm_values(MixerInput qkv, model::WeightId weight);
  MixerInput scale_queries(MixerInput qkv, int layer);
  MixerInput rotate_and_store(const MixerInput& qkv, int layer);
  MixerOutput attend(const MixerInput& qkv, int layer);
  static MixerOutput gate_heads(const MixerOutput& attended) { return {attended.value, true}; }
  MixerInput project_recurrent(const Rows& x, int layer);
  MixerOutput recur(const MixerInput& projections, int layer);
  Rows merge_heads(const MixerOutput& mixed, int layer) const;

  Rows gate(const Rows& x, int layer, const model::Mlp& mlp, int expert = 0);
  Rows run_expert(const Rows& x, int layer, int expert);
  void route(const Rows& x, int layer);
  void add_experts(Rows& sum, const Rows& x, int layer);
  void make_layer_inputs(const Rows& embeddings);
  Rows gate_layer_input(const Rows& x, int layer);
  Rows project_to_features(const Rows& x) { return project(x, model::Role::state_projection); }
  void write_logits(const Rows& x);

  // A static graph cannot branch, so it computes both.
  template <class FromFeatures, class FromState>
  Rows choose_state(const FromFeatures& from_features, const FromState& from_state) {
    const Rows first =
        from_features(rows_input({Port::features}, spec_.drafting_head->feature_size, ranges_.embedding()));
    return choose(first, from_state(rows_input({Port::state}, spec_.hidden_size, ranges_.residual())));
  }

 private:
  Value vector(std::vector<float> values, float factor = 1);
  Rows project(const Rows& x, model::WeightId weight, float input_factor);
  Value multiply_stack(const Value& x, model::WeightId weight);
  Value rotated(const Value& x, const model::Rotation& rotation);
  nodes::Values past_blocks(int layer, KvHalf half);
  Rows choose(const Rows& first, const Rows& second);

  const model::Model& model_;
  const model::ModelSpec& spec_;
  const ActivationRanges& ranges_;
  Weights& weights_;
  KvLayout layout_;
  bool is_for_npu_;
  int rows_;
  Tier tier_;
  int capacity_;
  Trace trace_;

  std::map<std::pair<Value, const model::Rotation*>, Value> rotated_;
  std::map<model::WeightId, Value> stack_products_;
  std::map<int, MixerInput> stored_;  // By layer.
  Value output_gates_;                // Of the current layer.
  nodes::Values layer_inputs_;
};

}  // namespace octavo::openvino
