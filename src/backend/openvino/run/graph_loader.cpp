#include "backend/openvino/run/graph_loader.h"

namespace octavo::openvino {

CompiledModel GraphLoader::compile(const Graph& graph, bool has_constants, const base::Digest& identity) {
  Weights& weights = plan_.source().weights;
  for (const Port port : graph.inputs) {
    if (!has_constants && port.kind == Port::weight) weights.tensor(port.index);
  }
  if (const auto found = compiled_.find(identity); found != compiled_.end()) return found->second;
  // A fitted prefill and a tier of the whole model are built with the weights, long after the start.
  const Settings& settings = plan_.source().settings;
  const bool is_needed_later = settings.prefill.rows == 0 || settings.generate.one_graph;
  return compiled_[identity] =
             compiler_.compile(has_constants ? weights.with_constants(graph, is_needed_later) : graph);
}

CompiledModel GraphLoader::compile(const Graph& graph, bool has_constants) {
  return compile(graph, has_constants, Plan::identify(graph, has_constants));
}

const Tensor& GraphLoader::tensor_for(Port port, const TensorType& type) {
  if (port.kind == Port::weight) return plan_.source().weights.tensor(port.index);
  if (port.is_past()) return memories_.kv.kv_block(port, plan_.stage().kv);
  Tensor& tensor = tensors_[{port, type.shape}];
  if (!tensor) tensor = memories_.own.allocate(type);
  return tensor;
}

std::shared_ptr<Request> GraphLoader::connect(const Graph& graph, bool has_constants, Tensors& tensors) {
  const base::Digest identity = Plan::identify(graph, has_constants);
  const CompiledModel model = compile(graph, has_constants, identity);
  std::shared_ptr<Request>& call =
      calls_[base::Hasher().add(identity).add(graph.inputs).add(graph.outputs).digest()];
  const std::shared_ptr<Request> made = call ? nullptr : std::make_shared<Request>(model);
  const auto record = [&](Port port, const nodes::Value& value) -> const Tensor& {
    const Tensor& tensor = tensor_for(port, value.type());
    if (port.kind != Port::weight && !port.is_past()) tensors[port] = tensor;
    return tensor;
  };
  for (std::size_t i = 0, input = 0; i < graph.inputs.size(); ++i) {
    if (has_constants && graph.inputs[i].kind == Port::weight) continue;
    const Tensor& tensor = record(graph.inputs[i], graph.parameters[i]);
    if (made) made->set_input(input++, tensor);
  }
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    const Tensor& tensor = record(graph.outputs[i], graph.results[i]);
    if (made) made->set_output(i, tensor);
  }
  if (made) call = made;
  return call;
}

}  // namespace octavo::openvino
