// Implements export_graphs of openvino_backend.h.

#include "backend/openvino/graph/ir.h"
#include "backend/openvino/graph/plan.h"
#include "backend/openvino/openvino_backend.h"
#include "backend/openvino/run/encoder_backend.h"

namespace octavo::openvino {
namespace {

class Exporter {
 public:
  Exporter(const PreparedModel& prepared, const Settings& settings, int context, const GraphVisitor& visit)
      : settings_(settings),
        context_(context),
        visit_(visit),
        weights_(prepared.model, settings_, memory_),
        source_{prepared.model, prepared.ranges, settings_, weights_} {}

  void run() {
    const int most_rows = prefill_graph_rows(settings_.prefill, std::min(context_, options::kMaxGraphRows));
    for (int rows = prefill_graph_rows(settings_.prefill, 1); rows <= most_rows; rows *= 2)
      add_plan(backend::Stage::prefill, Plan(source_, settings_.prefill, rows));
    const Plan plan(source_, settings_.generate, settings_.generate.rows);
    add_plan(backend::Stage::generate, plan);
    add(plan.lm_head(), plan.has_constant_weights(),
        {"lm_head", backend::Stage::generate, plan.rows(), std::nullopt, 1});
  }

 private:
  struct Counted {
    Graph graph;
    bool has_constants;
    base::Digest identity;
    int calls;
  };

  // The different graphs of a full step in one tier.
  static std::vector<Counted> count_graphs(const Plan& plan, Tier tier) {
    std::vector<Counted> graphs;
    const auto count = [&](const Graph& graph, bool has_constants, int calls) {
      const base::Digest identity = Plan::identify(graph, has_constants);
      auto same = std::ranges::find(graphs, identity, &Counted::identity);
      if (same == graphs.end()) same = graphs.insert(same, {graph, has_constants, identity, 0});
      same->calls += calls;
    };
    for (const Step& step : plan.steps(tier)) {
      if (step.kind == Step::run_graph) count(step.graph, plan.has_constant_weights(), 1);
      if (step.kind != Step::mix_experts) continue;
      // If the rows choose their experts evenly.
      const model::Experts& experts = *plan.spec().layers[step.layer].experts();
      count(plan.first_experts(step.layer).graph, false,
            std::min(plan.rows(), (experts.count + experts.chosen - 1) / experts.chosen));
    }
    return graphs;
  }

  void add_plan(backend::Stage stage, const Plan& plan) {
    int untiered = 0;
    for (const Counted& each : count_graphs(plan, plan.first_tier())) {
      if (each.graph.reads_past()) continue;
      add(each.graph, each.has_constants,
          {fmt::format("rows{}_part{}", plan.rows(), untiered++), stage, plan.rows(), std::nullopt,
           each.calls});
    }
    for (const Tier tier : plan.tiers_up_to(context_)) {
      const std::int64_t tokens = std::int64_t{tier.longest()} * settings_.page_tokens;
      const bool is_narrow = tier.rows < plan.rows();
      for (int part = 0; const Counted& each : count_graphs(plan, tier)) {
        if (!each.graph.reads_past()) continue;
        const std::string name =
            fmt::format("rows{}_tier{}{}_part{}", plan.rows(), tokens, is_narrow ? "_narrow" : "", part++);
        add(each.graph, each.has_constants, {name, stage, tier.rows, tokens, is_narrow ? 0 : each.calls});
      }
    }
  }

  void add(Graph graph, bool has_constants, ExportedGraph exported) {
    if (has_constants) graph = weights_.with_constants(graph, /*keeps_matrices=*/true);
    exported.properties = effective_properties(
        exported.stage == backend::Stage::prefill ? settings_.prefill : settings_.generate, settings_);
    exported.save = [&](const std::filesystem::path& path) { save_graph(graph, path); };
    visit_(exported);
  }

  const Settings& settings_;
  int context_;
  const GraphVisitor& visit_;
  DeviceMemory memory_;
  Weights weights_;
  GraphSource source_;
};

}  // namespace

void export_graphs(const model::Model& model, const Settings& settings, const cpu::Settings& host,
                   int context, const GraphVisitor& visit) {
  const PreparedModel prepared(model, settings, host);
  Settings own = settings;
  own.cache_dir.clear();  // It is no property of a graph.
  if (model.spec.is_encoder()) return export_encoder_graphs(prepared, own, context, visit);
  Exporter(prepared, own, context, visit).run();
}

}  // namespace octavo::openvino
