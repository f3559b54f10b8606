#pragma once

#include <memory>
#include <openvino/core/model.hpp>
#include <vector>

#include "backend/openvino/module/port.h"
#include "base/digest.h"

namespace octavo::openvino {

struct Graph {
  // A hash of the arithmetic, the shapes and the constants. Graphs that agree in it can share one compiled
  // model.
  base::Digest structure() const;

  bool reads_past() const { return std::ranges::any_of(inputs, &Port::is_past); }

  std::shared_ptr<ov::Model> model;
  std::vector<Port> inputs, outputs;  // In the order of the model's own.
};

// A part of the forward pass: a graph, or what the host computes for a layer between two graphs.
struct Step {
  enum Kind { run_graph, recur, mix_experts };

  Kind kind = run_graph;
  int layer = 0;
  Graph graph;
};

}  // namespace octavo::openvino
