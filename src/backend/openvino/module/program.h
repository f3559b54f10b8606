#pragma once

#include <map>
#include <openvino/runtime/infer_request.hpp>
#include <set>
#include <span>
#include <vector>

#include "backend/openvino/module/compiler.h"
#include "backend/openvino/module/plan.h"

namespace octavo::openvino {

// A plan's graphs, compiled, and connected to each other and to the KV pool.
class Program {
 public:
  using Size = Plan::Size;

  // Compiles the first tier, and the graphs that serve every tier.
  Program(const Plan& plan, Compiler& compiler);

  int rows() const { return plan_.rows(); }
  const CompiledGraph& first_tier() const { return tiers_.begin()->second.graph; }
  std::set<int> tier_places() const;
  int selected_places() const { return selected_ != nullptr ? selected_->places : 0; }

  // Chooses the smallest tier that holds `needed`, compiling it if it is new, and returns its size.
  Size select(Size needed, const KvPool& pool, int capacity);

  // The memory of a port in the selected tier. The port must not be the past.
  float* data(Port port);

  // Begins a run of the selected tier. Without `wants_output`, it may end at the last layer's keys and
  // values.
  void start(bool wants_output);

  // Runs one layer, or all of them with `one_graph`. Returns true once the run is complete.
  bool advance();

  // The milliseconds of a run of the selected tier, by kind of operation. It needs the property PERF_COUNT.
  std::map<std::string, double> profile() const;

 private:
  struct Call {
    ov::CompiledModel model;
    ov::InferRequest request;
  };

  struct Tier {
    int places;
    CompiledGraph graph;
    std::vector<Call> calls;  // Those of a whole run, once the tier is bound to the pool.
    std::map<Port, ov::Tensor> masks;
  };

  Tier& tier(Size size);
  Call bind(CompiledGraph& graph, int layer, Tier* tier = nullptr, const KvPool* pool = nullptr);

  Plan plan_;
  Compiler& compiler_;
  bool frees_workspaces_;
  std::map<Port, ov::Tensor> tensors_;
  std::vector<Call> between_;
  std::map<Size, Tier> tiers_;
  Tier* selected_ = nullptr;
  std::span<Call> calls_left_;
};

}  // namespace octavo::openvino
