#include "backend/openvino/module/program.h"

#include "backend/openvino/module/attention.h"

namespace octavo::openvino {
namespace {

constexpr int kMaxSmallRows = 32;  // Graphs of up to this many rows keep their workspaces between runs.
constexpr std::size_t kCallsPerLayer = 2;  // The attention graph, and the graph between two attentions.

// The port that `port` of the shared attention graph stands for in a layer.
Port in_layer(Port port, int layer, const model::ModelSpec& spec) {
  if (layer == 0 || port.kind == Port::queries || port.kind == Port::attended) return port;
  return {port.kind, port.kind == Port::mask ? mask_layer(spec, layer) : layer};
}

}  // namespace

Program::Program(const Plan& plan, Compiler& compiler)
    : plan_(plan),
      compiler_(compiler),
      // The CPU gives each graph a workspace of its own, which for a chunk is as large as its weights.
      frees_workspaces_(compiler.stage().device == "CPU" && plan.rows() > kMaxSmallRows) {
  tier(plan.first_tier());
  for (int index = 0; index < Plan::between_count(plan.spec(), compiler.stage()); ++index) {
    CompiledGraph graph = compiler.compile(plan.between(index));
    between_.push_back(bind(graph, 0));
  }
}

std::set<int> Program::tier_places() const {
  std::set<int> sizes;
  for (const auto& entry : tiers_) sizes.insert(entry.first.places);
  return sizes;
}

Program::Tier& Program::tier(Size size) {
  if (const auto found = tiers_.find(size); found != tiers_.end()) return found->second;
  return tiers_.emplace(size, Tier{size.places, compiler_.compile(plan_.tier(size))}).first->second;
}

// The first request to meet a port provides its tensor, in the memory that its device prefers.
Program::Call Program::bind(CompiledGraph& graph, int layer, Tier* tier, const KvPool* pool) {
  ov::InferRequest request = graph.model.create_infer_request();
  const auto connect = [&](const ov::Output<const ov::Node>& socket, Port port) {
    if (port.kind == Port::past_keys || port.kind == Port::past_values) {
      void* start = pool->tensor(port.layer, port.kind == Port::past_keys ? KvPool::keys : KvPool::values);
      return request.set_tensor(socket, ov::Tensor(socket.get_element_type(), socket.get_shape(), start));
    }
    ov::Tensor& tensor = port.kind == Port::mask ? tier->masks[port] : tensors_[port];
    if (tensor) return request.set_tensor(socket, tensor);
    tensor = request.get_tensor(socket);
  };
  for (std::size_t i = 0; i < graph.inputs.size(); ++i)
    connect(graph.model.input(i), in_layer(graph.inputs[i], layer, plan_.spec()));
  for (std::size_t i = 0; i < graph.outputs.size(); ++i)
    connect(graph.model.output(i), in_layer(graph.outputs[i], layer, plan_.spec()));
  return {graph.model, request};
}

Program::Size Program::select(Size needed, const KvPool& pool, int capacity) {
  const Size size = plan_.tier_holding(needed, capacity);
  Tier& chosen = tier(size);
  if (chosen.calls.empty()) {
    std::vector<Call> calls{between_.empty() ? bind(chosen.graph, 0, &chosen, &pool) : between_.front()};
    for (int layer = 0; layer + 1 < std::ssize(between_); ++layer) {
      calls.push_back(bind(chosen.graph, layer, &chosen, &pool));
      calls.push_back(between_[layer + 1]);
    }
    chosen.calls = std::move(calls);
  }
  selected_ = &chosen;
  return size;
}

float* Program::data(Port port) {
  return (port.kind == Port::mask ? selected_->masks : tensors_).at(port).data<float>();
}

void Program::start(bool wants_output) {
  const std::span<Call> calls = selected_->calls;
  calls_left_ = calls.first(calls.size() - (wants_output || between_.empty() ? 0 : kCallsPerLayer));
}

bool Program::advance() {
  const std::size_t count = std::min(kCallsPerLayer, calls_left_.size());
  for (Call& call : calls_left_.first(count)) {
    call.request.infer();
    if (frees_workspaces_) call.model.release_memory();
  }
  calls_left_ = calls_left_.subspan(count);
  return calls_left_.empty();
}

std::map<std::string, double> Program::profile() const {
  std::map<std::string, double> times;
  for (const Call& call : selected_ != nullptr ? std::span(selected_->calls) : std::span<Call>()) {
    for (const ov::ProfilingInfo& node : call.request.get_profiling_info()) {
      if (node.real_time.count() > 0)
        times[node.node_name.starts_with(kPastPrefix) ? "Convert" : node.node_type] +=
            static_cast<double>(node.real_time.count()) / 1000;
    }
  }
  return times;
}

}  // namespace octavo::openvino
