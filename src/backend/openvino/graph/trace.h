#pragma once

#include <map>
#include <optional>

#include "backend/openvino/graph/graph.h"
#include "backend/openvino/graph/nodes.h"

namespace octavo::openvino {

// Collects the nodes of a forward pass, and cuts them into graphs. A node belongs to the graph that was
// current when it was made. A value that a later graph reads becomes an output of the one, and an input of
// the other.
class Trace {
 public:
  // Ports have this type unless they are given another. Within a graph, values are float32.
  explicit Trace(Type port_type) : port_type_(port_type) { cut(); }

  Type port_type() const { return port_type_; }

  // Asking twice in one graph gives the same input.
  nodes::Value input(Port port, const Sizes& shape, std::optional<Type> type = {});
  // A new input, which keeps its type.
  nodes::Value raw_input(Port port, const TensorType& type);
  void output(Port port, const nodes::Value& value, std::optional<Type> type = {});

  // Begins the next graph. The second form first gives the host a step.
  void cut();
  void hand_to_host(Step::Kind kind, int layer);
  int cuts() const { return static_cast<int>(parts_.size()); }

  // A graph without outputs is left out.
  std::vector<Step> finish() &&;

 private:
  // Where a value can be read from outside its graph.
  struct Home {
    Port port;
    Type type;
  };

  struct Part {
    Step step;
    std::vector<std::pair<Port, nodes::Value>> inputs;
    std::map<Port, nodes::Value> converted_inputs;
  };

  Home home_of(const nodes::Value& value);
  void separate();
  void reuse_links();

  Type port_type_;
  std::vector<Part> parts_;
  std::shared_ptr<int> current_ = std::make_shared<int>();  // The part that new nodes belong to.
  std::map<nodes::Value, Home> homes_;
  std::vector<Sizes> link_shapes_;
};

}  // namespace octavo::openvino
