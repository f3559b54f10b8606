#pragma once

#include <map>
#include <openvino/runtime/infer_request.hpp>

#include "backend/openvino/module/compiler.h"
#include "backend/openvino/module/plan.h"

namespace octavo::openvino {

// A compiled graph, connected to its tensors.
struct Call {
  ov::CompiledModel model;
  ov::InferRequest request;
};

// Compiles a plan's graphs, and connects them to the weights, to the KV cache and to each other. Equal graphs
// are compiled once. All that it refers to must outlive it.
class GraphLoader {
 public:
  struct Memories {
    DeviceMemory& own;
    const DeviceMemory& kv;  // An assistant reads its target's.
  };
  using Tensors = std::map<Port, ov::Tensor>;

  GraphLoader(const Plan& plan, Compiler& compiler, Memories memories)
      : plan_(plan), compiler_(compiler), memories_(memories) {}

  // Both may change the nodes of `graph`. The first reads its weights, and needs no KV cache yet.
  ov::CompiledModel compile(const Graph& graph, bool has_constants);
  // Adds the graph's ports to `tensors`, except for the weights and the past.
  std::shared_ptr<Call> connect(const Graph& graph, bool has_constants, Tensors& tensors);

 private:
  ov::CompiledModel compile(const Graph& graph, bool has_constants, const base::Digest& identity);
  const ov::Tensor& tensor_for(Port port, const ov::Output<const ov::Node>& socket);

  const Plan& plan_;
  Compiler& compiler_;
  Memories memories_;
  std::map<base::Digest, ov::CompiledModel> compiled_;
  std::map<base::Digest, std::shared_ptr<Call>> calls_;  // By graph and ports.
  std::map<std::pair<Port, std::vector<std::size_t>>, ov::Tensor> tensors_;
};

}  // namespace octavo::openvino
