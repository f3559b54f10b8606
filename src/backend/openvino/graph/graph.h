#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "backend/openvino/graph/node.h"
#include "backend/openvino/graph/port.h"
#include "base/digest.h"

namespace octavo::openvino {

struct Graph {
  // A hash of the arithmetic, the shapes and the constants, but not of `weights`. Graphs that agree in it can
  // share one compiled model.
  base::Digest structure() const;

  bool reads_past() const { return std::ranges::any_of(inputs, &Port::is_past); }

  // The parameters come first, and every node after those that it reads.
  std::vector<nodes::Node*> ordered_nodes() const;

  const Tensor* constant_of(const nodes::Node& node) const;  // Null if it is none.
  std::vector<Tensor> constants() const;                     // In the order of their nodes.

  std::vector<Port> inputs, outputs;
  nodes::Values parameters, results;             // For each input and each output.
  std::map<const nodes::Node*, Tensor> weights;  // Former parameters that have become constants.
};

// A part of the forward pass: a graph, or what the host computes for a layer between two graphs.
struct Step {
  enum Kind { run_graph, recur, mix_experts };

  Kind kind = run_graph;
  int layer = 0;
  Graph graph;
};

}  // namespace octavo::openvino
