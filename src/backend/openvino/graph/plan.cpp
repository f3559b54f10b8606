#include "backend/openvino/graph/plan.h"

#include <numeric>

#include "backend/openvino/tiers.h"
#include "model/forward.h"

namespace octavo::openvino {
namespace {

// Prefill graphs that are fitted to each prompt have at least this many rows.
constexpr unsigned kMinFittedRows = 64;
constexpr int kMinRowsToNarrow = 33;
constexpr int kNarrowing = 4;  // A narrow attention graph has this many times fewer rows.
// A tier of several whole layers takes many seconds to compile, so the smallest holds this many tokens.
constexpr int kMinWholeTier = 1024;
// Attention is most of an NPU's prefill, and a tier of one layer compiles quickly. So after the first tier,
// which has one page, tiers are this many tokens apart, until that is less than a quarter of an octave.
constexpr int kNpuPrefillStep = 512;
// In decoding a call costs about as much as a third of a small layer. More layers than this gain little, and
// compiling takes longer with each. A chunk of prefill takes far longer than a call, so its graphs have one
// layer.
constexpr int kNpuDecodeLayers = 8;

int layers_per_graph(const StageSettings& stage, int rows) {
  if (stage.one_graph) return std::numeric_limits<int>::max();
  if (!stage.is_npu()) return 0;
  return rows <= kMaxDecodeRows ? kNpuDecodeLayers : 1;
}

}  // namespace

int prefill_graph_rows(const StageSettings& prefill, int rows) {
  if (prefill.rows > 0) return prefill.rows;
  return static_cast<int>(std::bit_ceil(std::max<unsigned>(rows, kMinFittedRows)));
}

Plan::Plan(const GraphSource& source, const StageSettings& stage, int rows)
    : source_(source), stage_(stage), rows_(rows), layers_per_graph_(layers_per_graph(stage, rows)) {
  const int page = source.settings.page_tokens;
  int window = 0;
  for (int layer = 0; layer < spec().layer_count(); ++layer) {
    if (!spec().layers[layer].has_attention()) continue;
    has_full_layers_ = has_full_layers_ || kv_group(spec(), layer) == KvGroup::full;
    if (kv_group(spec(), layer) == KvGroup::windowed)
      window = std::max(window, spec().attention(layer).window);
  }
  // The window and the new rows may each begin and end within a page.
  window_places_ = window > 0 ? window / page + rows / page + 3 : 0;
}

int Plan::ladder(int places) const {
  const int page = source_.settings.page_tokens;
  if (layers_per_graph_ == 0) return tier_for(places);
  if (layers_per_graph_ == 1) {
    const int step = std::max(coarse_tier_for(kNpuPrefillStep / page), coarse_tier_for(places) / 8);
    return places <= 1 ? 1 : (places + step - 1) / step * step;
  }
  places = std::max(places, coarse_tier_for(kMinWholeTier / page));
  return has_constant_weights() ? coarse_tier_for(places) : tier_for(places);
}

// The window's tier rises with the other one, so that one sequence meets few pairs of them. A short turn of a
// long chat would be mostly padding, and a graph of attention alone is cheap to add in a narrower form.
Tier Plan::tier_holding(Tier needed, int capacity) const {
  const int most = std::max(capacity, KvLayout(stage_, source_.settings).first_block_places);
  const int places = has_full_layers_ ? std::min(ladder(needed.places), most) : 0;
  const int window_places = std::max(needed.window_places, std::min(places, window_places_));
  const bool is_narrow =
      layers_per_graph_ == 0 && rows_ >= kMinRowsToNarrow && needed.rows <= rows_ / kNarrowing;
  return {places, window_places_ > 0 ? std::min(ladder(window_places), most) : 0,
          is_narrow ? rows_ / kNarrowing : rows_};
}

std::set<Tier> Plan::tiers_at_start() const {
  return stage_.is_npu() ? tiers_up_to(source_.settings.expected_prompt) : std::set{first_tier()};
}

std::set<Tier> Plan::tiers_up_to(int tokens) const {
  const int places = (tokens - 1) / source_.settings.page_tokens + 1;
  std::set<Tier> tiers;
  for (int length = 0; length < places;) {
    length = ladder(length + 1);
    for (const int rows : {1, rows_})
      tiers.insert(tier_holding({length, std::min(length, window_places_), rows}));
  }
  return tiers;
}

std::vector<Step> Plan::steps(Tier tier, int capacity) const {
  Operations ops(source_, stage_, rows_, tier, capacity);
  Trace& trace = ops.trace();
  Operations::Rows residual = model::embed(ops, spec());
  for (int layer = 0, uncut = 0; layer < spec().layer_count(); ++layer) {
    const bool attends_alone = layers_per_graph_ == 0 && spec().layers[layer].has_attention();
    const int cuts = trace.cuts();
    const Operations::MixerInput input = model::before_mixer(ops, spec(), layer, residual);
    if (attends_alone) trace.cut();
    const Operations::MixerOutput mixed = model::mix(ops, spec(), layer, input);
    if (attends_alone) trace.cut();
    model::after_mixer(ops, spec(), layer, mixed, residual);
    trace.output({Port::hidden, layer + 1}, residual.value);
    uncut = trace.cuts() == cuts ? uncut + 1 : 0;
    if (uncut > 0 && uncut == layers_per_graph_) {
      trace.cut();
      uncut = 0;
    }
  }
  return std::move(trace).finish();
}

Graph Plan::lm_head() const {
  Operations ops(source_, stage_, rows_);
  model::write_logits(ops, ops.rows_input({Port::hidden, spec().layer_count()}, spec().hidden_size,
                                          source_.ranges.residual()));
  return std::move(ops.trace()).finish().front().graph;
}

// Twice an expert's usual share of the rows, so that most need one turn.
int Plan::rows_per_expert(const model::Experts& experts) const {
  const auto usual = static_cast<unsigned>(std::int64_t{rows_} * experts.chosen / experts.count);
  return std::min(rows_, static_cast<int>(std::bit_ceil(2 * usual)));
}

Plan::ExpertGraph Plan::experts(int layer, std::span<const int> experts) const {
  const int rows = rows_per_expert(*spec().layers[layer].experts());
  Operations ops(source_, stage_, rows);
  const nodes::Value all =
      ops.trace().input({Port::gathered}, {std::ssize(experts), rows, spec().hidden_size});
  const nodes::Values inputs = nodes::split(all, 0, Sizes(experts.size(), 1));
  nodes::Values results;
  std::vector<float> factors;
  for (std::size_t i = 0; i < experts.size(); ++i) {
    const Operations::Rows result = ops.run_expert({inputs[i]}, layer, experts[i]);
    results.push_back(result.value);
    factors.push_back(result.factor);
  }
  ops.trace().output({Port::expert_results}, nodes::concat(results, 0));
  return {std::move(ops.trace()).finish().front().graph, factors};
}

Plan::ExpertGraph Plan::first_experts(int layer) const {
  std::vector<int> numbers(spec().layers[layer].experts()->chosen);
  std::iota(numbers.begin(), numbers.end(), 1);
  return experts(layer, numbers);
}

base::Digest Plan::identify(const Graph& graph, bool has_constants) {
  base::Hasher hasher;
  for (const Port port : graph.inputs) {
    if (has_constants && port.kind == Port::weight) hasher.add(std::array{port.index});
  }
  return hasher.add(graph.structure()).digest();
}

}  // namespace octavo::openvino
