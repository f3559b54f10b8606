#pragma once

#include "backend/openvino/module/operations.h"

namespace octavo::openvino {

// Refuses a model that this backend cannot build graphs for, by the name of what it lacks.
void require_graphs_for(const model::ModelSpec& spec);

// Cuts model/forward.h into static graphs of `rows` rows.
class GraphBuilder {
 public:
  GraphBuilder(const model::Model& model, Weights& weights, int rows)
      : model_(model), spec_(model.spec), weights_(weights), rows_(rows) {}

  // Everything between the attention of layer `index` - 1 and that of layer `index`, for an index from 0 to
  // the number of layers. These graphs hold the weights, and do not read the KV cache.
  Graph between_attentions(int index) const;

  // The attention of any layer, with ports that are named for layer 0. Only the first `rows` rows attend,
  // with a mask for that many rows. The others get zeros.
  Graph attention(const Past& past, int rows) const;

  Graph all_layers(const Past& past) const;
  Graph lm_head() const;

 private:
  const model::Model& model_;
  const model::ModelSpec& spec_;
  Weights& weights_;
  int rows_;
};

}  // namespace octavo::openvino
