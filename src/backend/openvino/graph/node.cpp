#include "backend/openvino/graph/node.h"

namespace octavo::openvino::nodes {

// With recursion, a graph of many layers could overflow the stack.
Node::~Node() {
  while (!inputs.empty()) {
    const std::shared_ptr<Node> input = std::move(inputs.back().node);
    inputs.pop_back();
    if (input.use_count() > 1) continue;
    for (Value& each : input->inputs) inputs.push_back(std::move(each));
    input->inputs.clear();
  }
}

Value make_node(Operation operation, Values inputs, std::vector<TensorType> outputs) {
  const auto node = std::make_shared<Node>();
  for (const Value& input : inputs) {
    if (input.node->current_part) node->current_part = input.node->current_part;
  }
  if (node->current_part) node->part = *node->current_part;
  node->operation = std::move(operation);
  node->inputs = std::move(inputs);
  node->outputs = std::move(outputs);
  return {node};
}

}  // namespace octavo::openvino::nodes
