#include "backend/openvino/graph/trace.h"

#include <algorithm>
#include <set>
#include <utility>

namespace octavo::openvino {

using nodes::Value;

void Trace::cut() {
  *current_ = cuts();
  parts_.emplace_back();
}

void Trace::hand_to_host(Step::Kind kind, int layer) {
  cut();
  parts_.back().step = {kind, layer};
  cut();
}

Value Trace::input(Port port, const Sizes& shape, std::optional<Type> type) {
  const auto [found, is_new] = parts_[*current_].converted_inputs.try_emplace(port);
  if (is_new) {
    found->second = nodes::convert(raw_input(port, {type.value_or(port_type_), shape}), Type::f32);
    homes_.try_emplace(found->second, Home{port, type.value_or(port_type_)});
  }
  return found->second;
}

Value Trace::raw_input(Port port, const TensorType& type) {
  Value parameter = nodes::make_node({"Parameter"}, {}, {type});
  parameter.node->current_part = current_;
  parameter.node->part = *current_;
  parts_[*current_].inputs.emplace_back(port, parameter);
  return parameter;
}

void Trace::output(Port port, const Value& value, std::optional<Type> type) {
  Graph& graph = parts_[*current_].step.graph;
  graph.outputs.push_back(port);
  graph.results.push_back(nodes::convert(value, type.value_or(port_type_)));
  homes_.try_emplace(value, Home{port, type.value_or(port_type_)});
}

// A value that has no port yet becomes a link.
Trace::Home Trace::home_of(const Value& value) {
  if (!homes_.contains(value)) {
    const int reader = std::exchange(*current_, value.node->part);
    output({Port::link, 0, static_cast<int>(link_shapes_.size())}, value);
    link_shapes_.push_back(value.shape());
    *current_ = reader;
  }
  return homes_.at(value);
}

// Replaces what the current part reads from earlier ones with inputs, and completes its graph.
void Trace::separate() {
  Part& part = parts_[*current_];
  Graph& graph = part.step.graph;
  std::vector<Value*> waiting;
  for (Value& result : graph.results) waiting.push_back(&result);
  std::set<const nodes::Node*> reached;
  while (!waiting.empty()) {
    Value& read = *waiting.back();
    waiting.pop_back();
    if (read.node->part != nodes::Node::kAnyPart && read.node->part < *current_) {
      const Home home = home_of(read);
      read = input(home.port, read.shape(), home.type);
    }
    if (!reached.insert(read.node.get()).second) continue;
    for (Value& each : read.node->inputs) waiting.push_back(&each);
  }
  // In this order, equal layers get equal graphs, wherever their inputs come from.
  std::ranges::stable_sort(part.inputs, {}, [](const auto& input) {
    return std::pair(input.first.kind == Port::weight, input.first.kind);
  });
  for (const auto& [port, parameter] : part.inputs) {
    if (!reached.contains(parameter.node.get())) continue;
    graph.inputs.push_back(port);
    graph.parameters.push_back(parameter);
  }
}

// Once a link has been read for the last time, a later one of its shape takes its number, and so its memory.
void Trace::reuse_links() {
  std::map<int, const Part*> last_readers;
  for (const Part& part : parts_) {
    for (const Port port : part.step.graph.inputs) {
      if (port.kind == Port::link) last_readers[port.index] = &part;
    }
  }
  std::vector<int> holders, numbers(link_shapes_.size());  // The link that has each number, and the reverse.
  for (Part& part : parts_) {
    for (Port& port : part.step.graph.inputs) {
      if (port.kind == Port::link) port.index = numbers[port.index];
    }
    for (Port& port : part.step.graph.outputs) {
      if (port.kind != Port::link) continue;
      auto free = std::ranges::find_if(holders, [&](int holder) {
        return last_readers.at(holder) < &part && link_shapes_[holder] == link_shapes_[port.index];
      });
      if (free == holders.end()) free = holders.emplace(holders.end());
      *free = port.index;
      port.index = numbers[*free] = static_cast<int>(free - holders.begin());
    }
  }
}

std::vector<Step> Trace::finish() && {
  for (; *current_ >= 0; --*current_) separate();
  reuse_links();
  std::vector<Step> steps;
  for (Part& part : parts_) {
    if (part.step.kind != Step::run_graph || !part.step.graph.outputs.empty())
      steps.push_back(std::move(part.step));
  }
  return steps;
}

}  // namespace octavo::openvino
