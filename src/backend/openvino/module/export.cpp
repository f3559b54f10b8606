// Implements export_graphs of openvino_backend.h.

#include <limits>
#include <openvino/core/graph_util.hpp>
#include <set>

#include "backend/openvino/module/compiler.h"
#include "backend/openvino/module/plan.h"
#include "backend/openvino/openvino_backend.h"

namespace octavo::openvino {
namespace {

class Exporter {
 public:
  Exporter(const model::Model& model, const Settings& settings, int context, const GraphVisitor& visit)
      : model_(model),
        settings_(settings),
        context_(context),
        visit_(visit),
        weights_(model, settings.weights, settings.prefill.threads, Weights::Lifetime::whole_run) {
    settings_.cache_dir.clear();  // It is no property of a graph.
  }

  void run() {
    const int most_rows = prefill_graph_rows(settings_.prefill, std::min(context_, options::kMaxGraphRows));
    for (int rows = prefill_graph_rows(settings_.prefill, 1); rows <= most_rows; rows *= 2)
      add_plan(backend::Stage::prefill, rows);
    const int rows = settings_.generate.rows;
    add_plan(backend::Stage::generate, rows);
    add(GraphBuilder(model_, weights_, rows).lm_head(),
        {"lm_head", backend::Stage::generate, rows, std::nullopt, 1});
  }

 private:
  const StageSettings& settings_of(backend::Stage stage) const {
    return stage == backend::Stage::prefill ? settings_.prefill : settings_.generate;
  }

  void add_plan(backend::Stage stage, int rows) {
    const Plan plan(model_, weights_, settings_of(stage), rows, settings_.page_tokens);
    for (int index = 0; index < Plan::between_count(model_.spec, settings_of(stage)); ++index)
      add(plan.between(index), {fmt::format("rows{}_between{}", rows, index), stage, rows, std::nullopt, 1});

    std::set<Plan::Size> sizes;
    for (int places = 0; std::int64_t{places} * settings_.page_tokens < context_;
         places = sizes.rbegin()->places) {
      for (const int needed_rows : {1, rows})
        sizes.insert(plan.tier_holding({places + 1, needed_rows}, std::numeric_limits<int>::max()));
    }
    for (const Plan::Size size : sizes) {
      const std::int64_t tokens = std::int64_t{size.places} * settings_.page_tokens;
      const bool is_narrow = size.rows < rows;
      add(plan.tier(size), {fmt::format("rows{}_tier{}{}", rows, tokens, is_narrow ? "_narrow" : ""), stage,
                            size.rows, tokens, is_narrow ? 0 : plan.calls_of_tier()});
    }
  }

  void add(const Graph& graph, ExportedGraph exported) const {
    exported.properties = effective_properties(settings_of(exported.stage), settings_);
    exported.save = [&](const std::filesystem::path& path) {
      try {
        ov::save_model(graph.model, path, /*compress_to_fp16=*/false);
      } catch (const std::exception& error) {
        fail(ErrorKind::io, "cannot write {}: {}; check the folder and the room on its disk", path.string(),
             cause_of(error));
      }
    };
    visit_(exported);
  }

  const model::Model& model_;
  Settings settings_;
  int context_;
  const GraphVisitor& visit_;
  Weights weights_;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] void octavo_export_openvino_graphs(const model::Model& model,
                                                                             const Settings& settings,
                                                                             int context,
                                                                             const GraphVisitor& visit) {
  require_graphs_for(model.spec);
  translating_errors([&] { Exporter(model, settings, context, visit).run(); });
}

}  // namespace octavo::openvino
