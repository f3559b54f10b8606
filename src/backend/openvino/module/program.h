#pragma once

#include <map>
#include <openvino/runtime/infer_request.hpp>
#include <set>
#include <span>
#include <vector>

#include "backend/openvino/module/compiler.h"

namespace octavo::openvino {

// One stage's compiled graphs for one number of rows, connected to each other and to the KV pool.
//
// A static graph reads a fixed length of the pool, so there is a ladder of lengths, called tiers. The model
// is cut at each layer's attention. The graphs between the cuts hold the weights and serve every tier, so a
// tier is one small attention graph that all layers share. With `one_graph`, a tier is the whole model
// instead.
class Program {
 public:
  // How many of the pool's places a tier reads, and how many rows attend in it.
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

  GraphBuilder builder() { return {model_, weights_, rows_}; }
  Tier& tier(Size size);
  Call bind(CompiledGraph& graph, int layer, Tier* tier = nullptr, const KvPool* pool = nullptr);

  const model::Model& model_;
  Weights& weights_;
  Compiler& compiler_;
  int rows_, page_tokens_;
  int min_places_;
  bool frees_workspaces_;
  std::map<Port, ov::Tensor> tensors_;
  std::vector<Call> between_;
  std::map<Size, Tier> tiers_;
  Tier* selected_ = nullptr;
  std::span<Call> calls_left_;
};

}  // namespace octavo::openvino
