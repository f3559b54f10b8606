#pragma once

#include <memory>
#include <openvino/core/model.hpp>
#include <vector>

#include "backend/openvino/module/port.h"
#include "backend/openvino/module/weights.h"

namespace octavo::openvino {

struct Graph {
  std::shared_ptr<ov::Model> model;
  std::vector<Port> inputs, outputs;  // in the model's order
};

// The part of the cache that a graph reads.
struct Past {
  int places;
  int page_tokens;
  KvType type;
};

// The first layer with this one's window: layers share a mask.
int mask_layer(const model::ModelSpec& spec, int layer);

// Builds one static graph, of `rows` rows. Use one for each graph.
class GraphBuilder {
 public:
  GraphBuilder(const model::Model& model, Weights& weights, int rows)
      : model_(model), spec_(model.spec), weights_(weights), rows_(rows) {}

  // All that lies between the attention of layer `index` - 1 and that of layer `index`, for an index from 0
  // to the number of layers. These hold the weights, and know nothing of the cache.
  Graph between_attentions(int index);

  // Any layer's attention. Its ports are named for layer 0. Only the first `rows` rows attend, and the mask
  // is that of a graph with so many; the others get zeros.
  Graph attention(const Past& past, int rows);

  Graph all_layers(const Past& past);
  Graph output_head();

 private:
  using Value = nodes::Value;

  struct Projections {
    Value q, k, v;
  };

  Value input(Port port, const ov::Shape& shape, ov::element::Type type = ov::element::f32);
  Value rows_input(Port port, int size);
  Value heads_input(Port port, int heads);
  void output(Port port, const Value& value);
  Graph finish(const std::string& name);

  Value linear(const Value& x, const model::Linear& weights);
  Value norm(const Value& x, const std::vector<float>& weights) const;
  std::pair<Value, Projections> begin();
  Value head_state(const model::Fusion& fusion);
  Projections project(int layer, const Value& normed);
  Value attend(int layer, const Projections& fresh, const Past& past);
  Value finish_layer(int layer, Value x, const Value& attended);

  const model::Model& model_;
  const model::ModelSpec& spec_;
  Weights& weights_;
  int rows_;
  Graph graph_;
  ov::ParameterVector parameters_;
  ov::OutputVector results_;
};

}  // namespace octavo::openvino
