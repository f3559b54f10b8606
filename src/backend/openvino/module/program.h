#pragma once

#include <map>
#include <openvino/runtime/infer_request.hpp>
#include <set>
#include <vector>

#include "backend/openvino/module/compiler.h"

namespace octavo::openvino {

// One stage's compiled graphs, for one number of rows, wired to each other and to the pool.
//
// The model is cut at each layer's attention. The graphs between those cuts hold the weights and serve every
// tier, so a tier is one small graph that all layers share. With `one_graph` a tier is the whole model
// instead.
class Program {
 public:
  // Of a tier's attention.
  struct Size {
    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a pointer in the generated comparison
    auto operator<=>(const Size&) const = default;

    int places, rows;
  };

  Program(const model::Model& model, Weights& weights, Compiler& compiler, int rows, int page_tokens);

  int rows() const { return rows_; }
  const CompiledGraph& first_tier() const { return tiers_.begin()->second.graph; }
  std::set<int> tier_places() const;
  int selected_places() const { return selected_ != nullptr ? selected_->places : 0; }

  // Chooses the smallest tier that holds `needed`, compiling it if it is new, and returns its size.
  Size select(Size needed, const KvPool& pool, int capacity);

  // A port of the selected tier. It may not be the past.
  float* data(Port port);

  // Without `wants_output` it may stop after the last layer's keys and values.
  void run(bool wants_output);

  // Milliseconds in a run of the selected tier, by kind of operation. It needs the property PERF_COUNT.
  std::map<std::string, double> profile() const;

 private:
  struct Call {
    ov::CompiledModel model;
    ov::InferRequest request;
  };

  struct Tier {
    int places;
    CompiledGraph graph;
    std::vector<Call> calls;  // the whole pass, once it is bound to the pool
    std::map<Port, ov::Tensor> masks;
  };

  GraphBuilder builder() { return {model_, weights_, rows_}; }
  Tier& tier(Size size);
  Call bind(CompiledGraph& graph, int layer, Tier* tier = nullptr, const KvPool* pool = nullptr);

  const model::Model& model_;
  Weights& weights_;
  Compiler& compiler_;
  int rows_, page_tokens_;
  int least_places_;
  bool frees_workspaces_;
  std::map<Port, ov::Tensor> tensors_;
  std::vector<Call> between_;
  std::map<Size, Tier> tiers_;
  Tier* selected_ = nullptr;
};

}  // namespace octavo::openvino
