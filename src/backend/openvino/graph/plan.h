#pragma once

#include <set>

#include "backend/openvino/graph/operations.h"

namespace octavo::openvino {

// The rows of the prefill graphs that take `rows` rows of a prompt.
int prefill_graph_rows(const StageSettings& prefill, int rows);

// Which graphs a stage has, for one number of rows. It needs no device.
//
// A static graph reads a fixed length of the KV cache, so there is a ladder of lengths, called tiers. How the
// model is cut decides what a tier costs:
// - On an NPU the weights are inputs. A graph holds a few whole layers, and equal layers share it.
// - Other devices are fast only with constant weights. There the model is cut around each attention. The
//   graphs between the cuts serve every tier, so a tier is one small attention graph.
class Plan {
 public:
  // `stage` must outlive it.
  Plan(const GraphSource& source, const StageSettings& stage, int rows);

  const GraphSource& source() const { return source_; }
  const StageSettings& stage() const { return stage_; }
  const model::ModelSpec& spec() const { return source_.model.spec; }
  int rows() const { return rows_; }
  bool has_constant_weights() const { return !stage_.is_npu(); }

  // The smallest tier that holds `needed`, in pools of `capacity` places.
  Tier tier_holding(Tier needed, int capacity = std::numeric_limits<int>::max()) const;
  Tier first_tier() const { return tier_holding({.rows = rows_}); }
  std::set<Tier> tiers_at_start() const;
  // Those that one sequence may pass through on its way to `tokens`.
  std::set<Tier> tiers_up_to(int tokens) const;

  std::vector<Step> steps(Tier tier, int capacity = std::numeric_limits<int>::max()) const;
  Graph lm_head() const;

  // A graph that passes rows_per_expert() rows through each of a layer's `experts`, which count from 1. Its
  // inputs are the rows, and then each expert's weights.
  struct ExpertGraph {
    Graph graph;
    std::vector<float> factors;  // Of each expert's results.
  };
  ExpertGraph experts(int layer, std::span<const int> experts) const;
  ExpertGraph first_experts(int layer) const;  // As many as a row chooses.
  int rows_per_expert(const model::Experts& experts) const;

  // Graphs that agree in this share one compiled model.
  static base::Digest identify(const Graph& graph, bool has_constants);

 private:
  int ladder(int places) const;

  GraphSource source_;
  const StageSettings& stage_;
  int rows_;
  int layers_per_graph_;  // 0 to cut around each attention.
  int window_places_;
  bool has_full_layers_ = false;
};

}  // namespace octavo::openvino
