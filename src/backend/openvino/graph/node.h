#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "backend/openvino/api/tensor.h"

namespace octavo::openvino::nodes {

struct Node;

// One of a node's outputs, or nothing. It keeps alive all that it is computed from.
struct Value {
  explicit operator bool() const { return node != nullptr; }
  bool operator<(const Value& other) const {
    return std::pair(node.get(), index) < std::pair(other.node.get(), other.index);
  }

  const TensorType& type() const;
  const Sizes& shape() const { return type().shape; }

  std::shared_ptr<Node> node;
  std::size_t index = 0;
};

using Values = std::vector<Value>;

// As OpenVINO's operation sets specify it.
struct Operation {
  std::string_view name;
  int opset = 1;
  std::vector<std::pair<const char*, std::string>> attributes;
};

struct Node {
  static constexpr int kAnyPart = -1;

  ~Node();

  Operation operation;
  Values inputs;
  std::vector<TensorType> outputs;
  Tensor constant;   // Only a Const has one.
  std::string name;  // For profiles. It may be empty.

  // The number of its trace's current part, and what that was when the node was made. A node that is computed
  // from constants alone has no trace.
  std::shared_ptr<const int> current_part;
  int part = kAnyPart;
};

inline const TensorType& Value::type() const { return node->outputs[index]; }

// Returns the first output.
Value make_node(Operation operation, Values inputs, std::vector<TensorType> outputs);

}  // namespace octavo::openvino::nodes
