#pragma once

#include "backend/openvino/module/graphs.h"

namespace octavo::openvino {

// The rows of the prefill graphs that take `rows` rows of a prompt.
int prefill_graph_rows(const StageSettings& prefill, int rows);

// Which graphs a stage has, for one number of rows. It needs no device.
//
// A static graph reads a fixed length of the pool, so there is a ladder of lengths, called tiers. The model
// is cut at each layer's attention. The graphs between the cuts hold the weights and serve every tier, so a
// tier is one small attention graph that all layers share. With `one_graph`, a tier is the whole model
// instead.
class Plan {
 public:
  // How many of the pool's places a tier reads, and how many rows attend in it.
  struct Size {
    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a pointer in the generated comparison
    auto operator<=>(const Size&) const = default;

    int places, rows;
  };

  // `model` and `weights` must outlive it.
  Plan(const model::Model& model, Weights& weights, const StageSettings& stage, int rows, int page_tokens);

  const model::ModelSpec& spec() const { return spec_; }
  int rows() const { return rows_; }

  // The graphs that serve every tier.
  static int between_count(const model::ModelSpec& spec, const StageSettings& stage) {
    return stage.one_graph ? 0 : spec.layer_count() + 1;
  }
  Graph between(int index) const { return builder_.between_attentions(index); }

  // The smallest tier that holds `needed`, in a pool of `capacity` places.
  Size tier_holding(Size needed, int capacity) const;
  Size first_tier() const { return {min_places_, rows_}; }
  Graph tier(Size size) const;
  int calls_of_tier() const { return one_graph_ ? 1 : spec_.layer_count(); }

 private:
  const model::ModelSpec& spec_;
  GraphBuilder builder_;
  bool one_graph_;
  KvType kv_;
  int rows_, page_tokens_, min_places_;
};

}  // namespace octavo::openvino
