#include "backend/openvino/module/report.h"

#include <openvino/core/version.hpp>

#include "formats/json.h"

namespace octavo::openvino {
namespace {

using formats::OrderedJson;

// `asked` names the properties to read back from the compiled model.
OrderedJson describe(const StageView& view, const Properties& asked) {
  const CompiledGraph& graph = view.program.first_tier();
  const KvLayout layout = graph.cache_layout();
  OrderedJson stage{{"device", view.compiler.stage().device},
                    {"device_name", view.compiler.device_name()},
                    {"rows", view.program.rows()},
                    {"element_type", layout.type_name()},
                    {"tiers", OrderedJson::array()},
                    {"last_tier", view.program.selected_places() * layout.page_tokens},
                    {"graphs", view.compiler.graphs()},
                    {"graphs_from_disk", view.compiler.graphs_from_disk()},
                    {"properties", view.compiler.properties()},
                    {"read_back", OrderedJson::object()}};
  for (const int places : view.program.tier_places()) stage["tiers"].push_back(places * layout.page_tokens);
  for (const auto& entry : asked) {
    if (const auto value = read_property(graph.model, entry.first)) stage["read_back"][entry.first] = *value;
  }
  if (read_property(graph.model, "PERF_COUNT") == "YES") stage["profile_ms"] = view.program.profile();
  return stage;
}

}  // namespace

std::string report(const StageView& prefill, const StageView& generate, const PlacedCache& cache,
                   const Settings& settings) {
  Properties asked;
  for (const Compiler* compiler : {&prefill.compiler, &generate.compiler}) {
    asked.merge(default_properties(compiler->stage(), settings.weights));
    asked.merge(Properties(compiler->properties()));
  }
  std::size_t committed = 0;
  for (const KvPool& pool : cache.pools()) committed += pool.committed_bytes();
  const PlacedCache::Traffic& traffic = cache.traffic();
  const OrderedJson all{
      {"backend",
       {{"openvino", ov::get_openvino_version().buildNumber}, {"pad_token_id", settings.pad_token}}},
      {"cache",
       {{"stages", cache.pools().size() == 1
                       ? "share one pool"
                       : "have a pool each; a new row is converted once, as it is written"},
        {"committed_bytes", committed},
        {"written_bytes", traffic.written},
        {"converted_bytes", traffic.converted},
        {"copied_bytes", traffic.copied},
        {"compacted_bytes", traffic.compacted}}},
      {"prefill", describe(prefill, asked)},
      {"generate", describe(generate, asked)}};
  return all.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
}

}  // namespace octavo::openvino
