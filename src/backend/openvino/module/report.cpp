#include "backend/openvino/module/report.h"

#include <openvino/core/version.hpp>

namespace octavo::openvino {
namespace {

using formats::OrderedJson;

// `asked` names the properties to read back from the compiled model. The nulls reserve places for the values
// that change.
OrderedJson describe_stage(const StageView& view, const Properties& asked) {
  const CompiledGraph& graph = view.program.first_tier();
  OrderedJson stage{{"device", view.compiler.stage().device},
                    {"device_name", view.compiler.device_name()},
                    {"rows", nullptr},
                    {"element_type", graph.cache_layout().type_name()},
                    {"tiers", OrderedJson::array()},
                    {"last_tier", nullptr},
                    {"graphs", nullptr},
                    {"graphs_from_disk", nullptr},
                    {"properties", view.compiler.properties()},
                    {"read_back", OrderedJson::object()}};
  for (const auto& entry : asked) {
    if (const auto value = read_property(graph.model, entry.first)) stage["read_back"][entry.first] = *value;
  }
  return stage;
}

OrderedJson describe_cache(const PlacedCache& cache) {
  const PlacedCache::Traffic& traffic = cache.traffic();
  return {{"stages", cache.pools().size() == 1
                         ? "share one pool"
                         : "have a pool each; a new row is converted once, as it is written"},
          {"committed_bytes", cache.committed_bytes()},
          {"written_bytes", traffic.written.load()},
          {"converted_bytes", traffic.converted.load()},
          {"copied_bytes", traffic.copied.load()},
          {"compacted_bytes", traffic.compacted.load()}};
}

}  // namespace

Report::Report(const StageView& prefill, const StageView& generate, const PlacedCache& cache,
               const Settings& settings)
    : cache_(cache), pad_token_(settings.pad_token) {
  Properties asked;
  for (const Compiler* compiler : {&prefill.compiler, &generate.compiler}) {
    asked.merge(default_properties(compiler->stage(), settings.weights));
    asked.merge(Properties(compiler->properties()));
  }
  for (const backend::Stage stage : {backend::Stage::prefill, backend::Stage::generate}) {
    const StageView& view = stage == backend::Stage::prefill ? prefill : generate;
    const auto index = static_cast<std::size_t>(stage);
    descriptions_[index] = describe_stage(view, asked);
    is_profiled_[index] = read_property(view.program.first_tier().model, "PERF_COUNT") == "YES";
    publish(stage, view);
  }
}

void Report::publish(backend::Stage stage, const StageView& view) {
  const auto index = static_cast<std::size_t>(stage);
  StageState state{.rows = view.program.rows(),
                   .tier_places = view.program.tier_places(),
                   .last_places = view.program.selected_places(),
                   .graphs = view.compiler.graphs(),
                   .graphs_from_disk = view.compiler.graphs_from_disk()};
  if (is_profiled_[index]) state.profile = view.program.profile();
  const std::lock_guard lock(states_mutex_);
  std::swap(states_[index], state);
}

std::string Report::json() const {
  std::unique_lock lock(states_mutex_);
  const std::array<StageState, 2> states = states_;
  lock.unlock();

  OrderedJson all{
      {"backend", {{"openvino", ov::get_openvino_version().buildNumber}, {"pad_token_id", pad_token_}}},
      {"cache", describe_cache(cache_)}};
  for (std::size_t index = 0; index < states.size(); ++index) {
    const StageState& state = states[index];
    OrderedJson stage = descriptions_[index];
    stage["rows"] = state.rows;
    for (const int places : state.tier_places) stage["tiers"].push_back(places * cache_.page_tokens());
    stage["last_tier"] = state.last_places * cache_.page_tokens();
    stage["graphs"] = state.graphs;
    stage["graphs_from_disk"] = state.graphs_from_disk;
    if (is_profiled_[index]) stage["profile_ms"] = state.profile;
    all[std::array{"prefill", "generate"}[index]] = std::move(stage);
  }
  return all.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
}

}  // namespace octavo::openvino
