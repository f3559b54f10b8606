#include "backend/openvino/run/program.h"

#include "backend/openvino/graph/attention.h"

namespace octavo::openvino {
namespace {

constexpr int kMaxSmallRows = 32;  // Graphs of up to this many rows keep their workspaces between runs.

}  // namespace

int Program::count_first_graphs(const Plan& plan) {
  std::set<base::Digest> graphs;
  for (const Tier tier : plan.tiers_at_start()) {
    for (const Step& step : plan.steps(tier)) {
      if (step.kind == Step::run_graph)
        graphs.insert(Plan::identify(step.graph, plan.has_constant_weights()));
      if (step.kind == Step::mix_experts)
        graphs.insert(Plan::identify(plan.first_experts(step.layer).graph, /*has_constants=*/false));
    }
  }
  return static_cast<int>(graphs.size());
}

Program::Program(const Plan& plan, Compiler& compiler, GraphLoader::Memories memories, HostMath host)
    : plan_(plan),
      loader_(plan_, compiler, memories),
      experts_(plan_, loader_, host.vectors, host.kernels),
      // The CPU gives each graph a workspace of its own, which for a chunk is as large as its weights.
      frees_workspaces_(plan.stage().device == "CPU" && plan.rows() > kMaxSmallRows) {
  for (const Tier tier : plan.tiers_at_start()) compile(tier);
}

std::vector<Tier> Program::missing_tiers(int tokens, int capacity) const {
  std::set<Tier> missing;
  for (const Tier tier : plan_.tiers_up_to(tokens)) missing.insert(plan_.tier_holding(tier, capacity));
  std::erase_if(missing, [&](Tier tier) { return compiled_tiers_.contains(tier); });
  return {missing.begin(), missing.end()};
}

void Program::compile(Tier tier, int capacity) {
  for (const Step& step : plan_.steps(tier, capacity)) {
    if (step.kind != Step::run_graph) continue;
    const CompiledModel model = loader_.compile(step.graph, plan_.has_constant_weights());
    if (!first_graph_) first_graph_ = model;
  }
  compiled_tiers_.insert(tier);
}

void Program::select(Tier needed, KvCache& cache) {
  const Tier tier = plan_.tier_holding(needed, cache.capacity());
  if (!loaded_.contains(tier)) {
    for (const KvGroup group : kKvGroups) {
      if (tier.places_of(group) > 0) cache.pages_of(group).grow(tier.places_of(group));
    }
    Loaded loaded;
    for (const Step& step : plan_.steps(tier, cache.capacity())) {
      const bool is_graph = step.kind == Step::run_graph;
      loaded.instructions.push_back(
          {step.kind, step.layer,
           is_graph ? loader_.connect(step.graph, plan_.has_constant_weights(), loaded.tensors) : nullptr});
      if (step.kind == Step::recur || std::ranges::count(step.graph.outputs, Port::keys, &Port::kind) > 0)
        loaded.storing_end = loaded.instructions.size();
    }
    loaded_.emplace(tier, std::move(loaded));
    compiled_tiers_.insert(tier);
  }
  selected_tier_ = tier;
  selected_ = &loaded_.at(tier);
}

std::span<const Program::Instruction> Program::instructions(bool wants_output) const {
  return std::span(selected_->instructions)
      .first(wants_output ? selected_->instructions.size() : selected_->storing_end);
}

void Program::run(Request& call) const {
  call.infer();
  if (frees_workspaces_) call.model().free_workspace();
}

std::map<std::string, double> Program::profile() const {
  std::map<std::string, double> times;
  if (selected_ == nullptr) return times;
  for (const Instruction& instruction : selected_->instructions) {
    if (!instruction.call) continue;
    for (const Request::NodeTime& node : instruction.call->profile()) {
      if (node.milliseconds > 0)
        times[node.name.starts_with(kPastPrefix) ? "Convert" : node.type] += node.milliseconds;
    }
  }
  return times;
}

}  // namespace octavo::openvino
