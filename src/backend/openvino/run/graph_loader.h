#pragma once

#include <map>

#include "backend/openvino/graph/plan.h"
#include "backend/openvino/run/compiler.h"

namespace octavo::openvino {

// Compiles a plan's graphs, and connects them to the weights, to the KV cache and to each other. Equal graphs
// are compiled once. All that it refers to must outlive it.
class GraphLoader {
 public:
  struct Memories {
    DeviceMemory& own;
    const DeviceMemory& kv;  // An assistant reads its target's.
  };
  using Tensors = std::map<Port, Tensor>;

  GraphLoader(const Plan& plan, Compiler& compiler, Memories memories)
      : plan_(plan), compiler_(compiler), memories_(memories) {}

  // It reads the graph's weights, and needs no KV cache yet.
  CompiledModel compile(const Graph& graph, bool has_constants);
  // Adds the graph's ports to `tensors`, except for the weights and the past.
  std::shared_ptr<Request> connect(const Graph& graph, bool has_constants, Tensors& tensors);

 private:
  CompiledModel compile(const Graph& graph, bool has_constants, const base::Digest& identity);
  const Tensor& tensor_for(Port port, const TensorType& type);

  const Plan& plan_;
  Compiler& compiler_;
  Memories memories_;
  std::map<base::Digest, CompiledModel> compiled_;
  std::map<base::Digest, std::shared_ptr<Request>> calls_;  // By graph and ports.
  std::map<std::pair<Port, Sizes>, Tensor> tensors_;
};

}  // namespace octavo::openvino
