#include "backend/openvino/module/plan.h"

#include "backend/openvino/tiers.h"

namespace octavo::openvino {
namespace {

// Prefill graphs that are fitted to each prompt have at least this many rows.
constexpr unsigned kMinFittedRows = 64;
// With one_graph, each tier has its own copy of the weights, so the smallest holds this many tokens.
constexpr int kMinWholeTier = 1024;
constexpr int kMinRowsToNarrow = 33;
constexpr int kNarrowing = 4;  // A narrow attention graph has this many times fewer rows.

}  // namespace

int prefill_graph_rows(const StageSettings& prefill, int rows) {
  if (prefill.rows > 0) return prefill.rows;
  return static_cast<int>(std::bit_ceil(std::max<unsigned>(rows, kMinFittedRows)));
}

Plan::Plan(const model::Model& model, Weights& weights, const StageSettings& stage, int rows, int page_tokens)
    : spec_(model.spec),
      builder_(model, weights, rows),
      one_graph_(stage.one_graph),
      kv_(stage.kv),
      rows_(rows),
      page_tokens_(page_tokens),
      min_places_(one_graph_ ? coarse_tier_for(kMinWholeTier / page_tokens) : 1) {}

// A short turn of a long chat would be mostly padding. Attention holds no weights, so a narrower graph of it
// is cheap to add.
Plan::Size Plan::tier_holding(Size needed, int capacity) const {
  const int places = std::max(needed.places, min_places_);
  const bool is_narrow = !one_graph_ && rows_ >= kMinRowsToNarrow && needed.rows <= rows_ / kNarrowing;
  return {std::min(one_graph_ ? coarse_tier_for(places) : tier_for(places), capacity),
          is_narrow ? rows_ / kNarrowing : rows_};
}

Graph Plan::tier(Size size) const {
  const Past past{size.places, page_tokens_, kv_};
  return one_graph_ ? builder_.all_layers(past) : builder_.attention(past, size.rows);
}

}  // namespace octavo::openvino
