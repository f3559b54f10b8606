#pragma once

#include <map>
#include <openvino/op/parameter.hpp>
#include <optional>

#include "backend/openvino/module/graph.h"
#include "backend/openvino/module/nodes.h"

namespace octavo::openvino {

// Collects the nodes of a forward pass, and cuts them into graphs. A node belongs to the graph that was
// current when it was made. A value that a later graph reads becomes an output of the one, and an input of
// the other.
class Trace {
 public:
  // Ports have this type unless they are given another. Within a graph, values are float32.
  explicit Trace(ov::element::Type port_type) : port_type_(port_type) { cut(); }

  ov::element::Type port_type() const { return port_type_; }

  // Asking twice in one graph gives the same input.
  nodes::Value input(Port port, const nodes::Sizes& shape, std::optional<ov::element::Type> type = {});
  // A new input, which keeps its type.
  nodes::Value raw_input(Port port, const ov::Shape& shape, ov::element::Type type);
  void output(Port port, const nodes::Value& value, std::optional<ov::element::Type> type = {});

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
    ov::element::Type type;
  };

  struct Part {
    Step step;
    std::size_t first_node = 0;  // OpenVINO numbers nodes as they are made.
    std::vector<std::pair<Port, std::shared_ptr<ov::op::v0::Parameter>>> inputs;
    std::map<Port, nodes::Value> converted_inputs;
    std::vector<nodes::Value> outputs;
  };

  nodes::Value add_input(Part& part, Port port, const ov::Shape& shape, ov::element::Type type);
  Home home_of(const nodes::Value& value);
  void separate(Part& part);
  void reuse_links();

  ov::element::Type port_type_;
  std::vector<Part> parts_;
  std::map<nodes::Value, Home> homes_;
  std::vector<ov::Shape> link_shapes_;
};

}  // namespace octavo::openvino
