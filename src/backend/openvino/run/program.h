#pragma once

#include <set>
#include <span>

#include "backend/openvino/kv_cache.h"
#include "backend/openvino/run/expert_runner.h"

namespace octavo::openvino {

// What the processor needs for its own part of a model. All that it refers to must outlive it.
struct HostMath {
  const cpu::Vectors& vectors;
  const cpu::Kernels& kernels;
};

// A plan's graphs, compiled, for each tier that has been needed.
class Program {
 public:
  // A step of the plan. Only a graph has a call.
  struct Instruction {
    Step::Kind kind;
    int layer;
    std::shared_ptr<Request> call;
  };

  // How many graphs the constructor compiles.
  static int count_first_graphs(const Plan& plan);

  // Compiles the first tiers. After that it does not read the model's files.
  Program(const Plan& plan, Compiler& compiler, GraphLoader::Memories memories, HostMath host);

  const Plan& plan() const { return plan_; }
  int rows() const { return plan_.rows(); }
  const CompiledModel& first_graph() const { return first_graph_; }
  const std::set<Tier>& compiled_tiers() const { return compiled_tiers_; }
  Tier selected_tier() const { return selected_tier_; }
  ExpertRunner& experts() { return experts_; }

  // The tiers that one sequence of `tokens` may need, and that are not compiled yet.
  std::vector<Tier> missing_tiers(int tokens, int capacity) const;
  void compile(Tier tier, int capacity = std::numeric_limits<int>::max());

  // Chooses the smallest tier that holds `needed`, compiling it if it is new.
  void select(Tier needed, KvCache& cache);

  // These three are of the selected tier. Without `wants_output`, the instructions end with the last that
  // gives keys or changes a state.
  std::span<const Instruction> instructions(bool wants_output) const;
  const Tensor& tensor(Port port) const { return selected_->tensors.at(port); }
  // The milliseconds of one run, by kind of operation. It needs the property PERF_COUNT.
  std::map<std::string, double> profile() const;

  void run(Request& call) const;

 private:
  struct Loaded {
    std::vector<Instruction> instructions;
    std::size_t storing_end = 0;
    GraphLoader::Tensors tensors;
  };

  Plan plan_;
  GraphLoader loader_;
  ExpertRunner experts_;
  bool frees_workspaces_;
  CompiledModel first_graph_;
  std::set<Tier> compiled_tiers_;
  std::map<Tier, Loaded> loaded_;
  Tier selected_tier_;
  const Loaded* selected_ = nullptr;
};

}  // namespace octavo::openvino
