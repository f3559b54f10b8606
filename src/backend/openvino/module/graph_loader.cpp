#include "backend/openvino/module/graph_loader.h"

namespace octavo::openvino {

ov::CompiledModel GraphLoader::compile(const Graph& graph, bool has_constants, const base::Digest& identity) {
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

ov::CompiledModel GraphLoader::compile(const Graph& graph, bool has_constants) {
  return compile(graph, has_constants, Plan::identify(graph, has_constants));
}

const ov::Tensor& GraphLoader::tensor_for(Port port, const ov::Output<const ov::Node>& socket) {
  if (port.kind == Port::weight) return plan_.source().weights.tensor(port.index);
  if (port.is_past()) return memories_.kv.kv_block(port, plan_.stage().kv);
  ov::Tensor& tensor = tensors_[{port, {socket.get_shape().begin(), socket.get_shape().end()}}];
  if (!tensor) tensor = memories_.own.allocate(socket.get_element_type(), socket.get_shape());
  return tensor;
}

std::shared_ptr<Call> GraphLoader::connect(const Graph& graph, bool has_constants, Tensors& tensors) {
  const base::Digest identity = Plan::identify(graph, has_constants);
  const ov::CompiledModel model = compile(graph, has_constants, identity);
  std::shared_ptr<Call>& call =
      calls_[base::Hasher().add(identity).add(graph.inputs).add(graph.outputs).digest()];
  const std::shared_ptr<Call> made =
      call ? nullptr : std::make_shared<Call>(Call{model, ov::CompiledModel(model).create_infer_request()});
  const auto bind = [&](Port port, const ov::Output<const ov::Node>& socket) {
    const ov::Tensor& tensor = tensor_for(port, socket);
    if (port.kind != Port::weight && !port.is_past()) tensors[port] = tensor;
    if (made) made->request.set_tensor(socket, tensor);
  };
  std::size_t input = 0;
  for (const Port port : graph.inputs) {
    if (!has_constants || port.kind != Port::weight) bind(port, model.input(input++));
  }
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) bind(graph.outputs[i], model.output(i));
  if (made) call = made;
  return call;
}

}  // namespace octavo::openvino
