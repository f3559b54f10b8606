#include "backend/openvino/run/report.h"

namespace octavo::openvino {
namespace {

using formats::OrderedJson;

// `asked` names the properties to read back from the compiled model. The nulls reserve places for the values
// that change.
OrderedJson describe_stage(const StageView& view, const Properties& asked) {
  OrderedJson stage{{"device", view.compiler.stage().device},
                    {"device_name", view.compiler.device_name()},
                    {"rows", nullptr},
                    {"element_type", view.compiler.stage().kv == KvType::f16 ? "f16" : "f32"},
                    {"tiers", OrderedJson::array()},
                    {"last_tier", nullptr},
                    {"graphs", nullptr},
                    {"graphs_from_disk", nullptr},
                    {"properties", view.compiler.properties()},
                    {"read_back", OrderedJson::object()}};
  for (const auto& entry : asked) {
    if (const auto value = view.program.first_graph().property(entry.first))
      stage["read_back"][entry.first] = *value;
  }
  return stage;
}

OrderedJson describe_cache(const KvCache& cache, const DeviceMemory& memory) {
  const KvTraffic& traffic = cache.traffic();
  return {{"stages", !cache.has_two_layouts()
                         ? "share one pool"
                         : "have a pool each; a new row is converted once, as it is written"},
          {"committed_bytes", memory.committed_kv_bytes()},
          {"written_bytes", traffic.written.load()},
          {"converted_bytes", traffic.converted.load()},
          {"copied_bytes", traffic.copied.load()},
          {"compacted_bytes", traffic.compacted.load()}};
}

}  // namespace

Report::Report(const StageView& prefill, const StageView& generate, const KvCache& cache,
               const DeviceMemory& memory, const Settings& settings)
    : cache_(cache), memory_(memory), pad_token_(settings.pad_token) {
  Properties asked;
  for (const Compiler* compiler : {&prefill.compiler, &generate.compiler}) {
    asked.merge(default_properties(compiler->stage(), settings.weights));
    asked.merge(Properties(compiler->properties()));
  }
  for (const backend::Stage stage : {backend::Stage::prefill, backend::Stage::generate}) {
    const StageView& view = stage == backend::Stage::prefill ? prefill : generate;
    const auto index = static_cast<std::size_t>(stage);
    descriptions_[index] = describe_stage(view, asked);
    is_profiled_[index] = view.program.first_graph().property("PERF_COUNT") == "YES";
    publish(stage, view);
  }
}

void Report::publish(backend::Stage stage, const StageView& view) {
  const auto index = static_cast<std::size_t>(stage);
  StageState state{.rows = view.program.rows(),
                   .last_places = view.program.selected_tier().longest(),
                   .graphs = view.compiler.graphs(),
                   .graphs_from_disk = view.compiler.graphs_from_disk()};
  for (const Tier tier : view.program.compiled_tiers()) state.tier_places.insert(tier.longest());
  if (is_profiled_[index]) state.profile = view.program.profile();
  const std::lock_guard lock(states_mutex_);
  std::swap(states_[index], state);
}

std::string Report::json() const {
  std::unique_lock lock(states_mutex_);
  const std::array<StageState, 2> states = states_;
  lock.unlock();

  OrderedJson all{{"backend", {{"openvino", c::api().version}, {"pad_token_id", pad_token_}}},
                  {"cache", describe_cache(cache_, memory_)}};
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
