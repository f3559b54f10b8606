#include "backend/openvino/graph/graph.h"

#include <array>
#include <set>

namespace octavo::openvino {

using nodes::Node;

std::vector<Node*> Graph::ordered_nodes() const {
  std::vector<Node*> ordered;
  std::set<const Node*> reached;
  for (const nodes::Value& parameter : parameters) {
    ordered.push_back(parameter.node.get());
    reached.insert(parameter.node.get());
  }
  std::vector<std::pair<Node*, std::size_t>> path;  // Each has the number of its inputs that are done.
  const auto enter = [&](const nodes::Value& value) {
    if (reached.insert(value.node.get()).second) path.emplace_back(value.node.get(), 0);
  };
  for (const nodes::Value& result : results) {
    for (enter(result); !path.empty();) {
      auto& [node, done] = path.back();
      if (done < node->inputs.size()) {
        enter(node->inputs[done++]);
      } else {
        ordered.push_back(node);
        path.pop_back();
      }
    }
  }
  return ordered;
}

const Tensor* Graph::constant_of(const Node& node) const {
  if (node.constant) return &node.constant;
  const auto found = weights.find(&node);
  return found != weights.end() ? &found->second : nullptr;
}

std::vector<Tensor> Graph::constants() const {
  std::vector<Tensor> all;
  for (const Node* node : ordered_nodes()) {
    if (const Tensor* constant = constant_of(*node)) all.push_back(*constant);
  }
  return all;
}

base::Digest Graph::structure() const {
  base::Hasher hasher;
  std::map<const Node*, std::size_t> numbers;
  const auto add_values = [&](const nodes::Values& values) {
    hasher.add(std::array{values.size()});
    for (const nodes::Value& value : values)
      hasher.add(std::array{numbers.at(value.node.get()), value.index});
  };
  for (const Node* node : ordered_nodes()) {
    numbers.emplace(node, numbers.size());
    hasher.add(node->operation.name);
    for (const auto& attribute : node->operation.attributes) hasher.add(attribute.second);
    add_values(node->inputs);
    for (const TensorType& output : node->outputs) hasher.add(std::array{output.element}).add(output.shape);
    if (node->constant) hasher.add(node->constant.bytes());
  }
  add_values(results);
  return hasher.digest();
}

}  // namespace octavo::openvino
