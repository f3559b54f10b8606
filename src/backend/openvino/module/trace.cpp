#include "backend/openvino/module/trace.h"

#include <algorithm>
#include <set>

namespace octavo::openvino {

using nodes::Value;

void Trace::cut() { parts_.push_back({.first_node = nodes::scalar(0).get_node()->get_instance_id()}); }

void Trace::hand_to_host(Step::Kind kind, int layer) {
  cut();
  parts_.back().step = {kind, layer};
  cut();
}

Value Trace::add_input(Part& part, Port port, const ov::Shape& shape, ov::element::Type type) {
  const auto [found, is_new] = part.converted_inputs.try_emplace(port);
  if (is_new) {
    part.inputs.emplace_back(port, std::make_shared<ov::op::v0::Parameter>(type, shape));
    found->second = nodes::convert(part.inputs.back().second, ov::element::f32);
    homes_.try_emplace(found->second, Home{port, type});
  }
  return found->second;
}

Value Trace::input(Port port, const nodes::Sizes& shape, std::optional<ov::element::Type> type) {
  return add_input(parts_.back(), port, std::vector<std::size_t>(shape.begin(), shape.end()),
                   type.value_or(port_type_));
}

Value Trace::raw_input(Port port, const ov::Shape& shape, ov::element::Type type) {
  return parts_.back().inputs.emplace_back(port, std::make_shared<ov::op::v0::Parameter>(type, shape)).second;
}

void Trace::output(Port port, const Value& value, std::optional<ov::element::Type> type) {
  parts_.back().step.graph.outputs.push_back(port);
  parts_.back().outputs.push_back(nodes::convert(value, type.value_or(port_type_)));
  homes_.try_emplace(value, Home{port, type.value_or(port_type_)});
}

// A value that has no port yet becomes a link.
Trace::Home Trace::home_of(const Value& value) {
  const auto [home, is_new] =
      homes_.try_emplace(value, Home{{Port::link, 0, static_cast<int>(link_shapes_.size())}, port_type_});
  if (is_new) {
    link_shapes_.push_back(value.get_shape());
    Part& maker = *std::prev(
        std::ranges::upper_bound(parts_, value.get_node()->get_instance_id(), {}, &Part::first_node));
    maker.step.graph.outputs.push_back(home->second.port);
    maker.outputs.push_back(nodes::convert(value, port_type_));
  }
  return home->second;
}

// Replaces what the part reads from earlier ones with inputs, and makes its graph.
void Trace::separate(Part& part) {
  ov::ResultVector results;
  std::vector<ov::Node*> waiting;
  for (const Value& output : part.outputs)
    waiting.push_back(results.emplace_back(std::make_shared<ov::op::v0::Result>(output)).get());
  std::set<const ov::Node*> reached;
  while (!waiting.empty()) {
    ov::Node* node = waiting.back();
    waiting.pop_back();
    for (const ov::Input<ov::Node>& edge : node->inputs()) {
      if (const Value source = edge.get_source_output();
          source.get_node()->get_instance_id() < part.first_node) {
        const Home home = home_of(source);
        edge.replace_source_output(add_input(part, home.port, source.get_shape(), home.type));
      }
      ov::Node* next = edge.get_source_output().get_node();
      if (reached.insert(next).second) waiting.push_back(next);
    }
  }
  // In this order, equal layers get equal graphs, wherever their inputs come from.
  std::ranges::stable_sort(part.inputs, {}, [](const auto& input) {
    return std::pair(input.first.kind == Port::weight, input.first.kind);
  });
  ov::ParameterVector parameters;
  for (const auto& [port, parameter] : part.inputs) {
    if (!reached.contains(parameter.get())) continue;
    parameter->output(0).set_names({"input_" + std::to_string(parameters.size())});
    parameters.push_back(parameter);
    part.step.graph.inputs.push_back(port);
  }
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i]->output(0).set_names({"output_" + std::to_string(i)});
  part.step.graph.model = std::make_shared<ov::Model>(results, parameters, "octavo");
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
  for (auto part = parts_.rbegin(); part != parts_.rend(); ++part) {
    if (!part->outputs.empty()) separate(*part);
  }
  reuse_links();
  std::vector<Step> steps;
  for (Part& part : parts_) {
    if (part.step.kind != Step::run_graph || part.step.graph.model) steps.push_back(std::move(part.step));
  }
  return steps;
}

}  // namespace octavo::openvino
