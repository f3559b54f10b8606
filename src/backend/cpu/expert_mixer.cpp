#include "backend/cpu/expert_mixer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace octavo::cpu {
namespace {

using model::Role;

constexpr int kRowsPerTask = 16;
// With AMX each group is padded to whole tiles, which pays only if the groups have this many rows on average.
constexpr int kMinTiledGroup = 8;

int max_experts(const model::ModelSpec& spec) {
  int most = 0;
  for (const model::LayerSpec& layer : spec.layers) {
    if (const auto* experts = std::get_if<model::Experts>(&layer.mlp)) most = std::max(most, experts->count);
  }
  return most;
}

// The router's matrix often has floats, but the experts' rows need them only if their own matrices do.
InputForms forms_for_experts(const model::ModelSpec& spec, const Weights& weights) {
  InputForms forms;
  for (int layer = 0; layer < spec.layer_count(); ++layer) {
    const auto* experts = std::get_if<model::Experts>(&spec.layers[layer].mlp);
    for (int expert = 0; experts != nullptr && expert < experts->count; ++expert) {
      for (const Role role : {Role::gate, Role::up, Role::down})
        forms.add(weights.linear({layer, role, expert}).weight.format());
    }
  }
  return forms;
}

template <class Body>
void for_each_index(base::ThreadPool& pool, int count, const Body& body) {
  pool.run((count + kRowsPerTask - 1) / kRowsPerTask, [&](int task, int) {
    for (int index = task * kRowsPerTask; index < std::min(count, (task + 1) * kRowsPerTask); ++index)
      body(index);
  });
}

}  // namespace

ExpertMixer::ExpertMixer(const model::ModelSpec& spec, const Weights& weights, const Kernels& kernels,
                         base::ThreadPool& pool, Projector& projector)
    : weights_(weights),
      kernels_(kernels),
      pool_(pool),
      projector_(projector),
      shares_(padded(max_experts(spec)) + kBlockColumns),
      rankings_(max_experts(spec)),
      gathered_(spec.hidden_size, forms_for_experts(spec, weights), kernels) {
  const InputForms forms = forms_for_experts(spec, weights);
  for (const model::LayerSpec& layer : spec.layers) {
    const auto* experts = std::get_if<model::Experts>(&layer.mlp);
    if (experts == nullptr) continue;
    gated_.try_emplace(experts->expert.size, experts->expert.size, forms, kernels);
    shared_gated_.try_emplace(experts->shared_size, experts->shared_size, weights.input_forms(), kernels);
  }
}

void ExpertMixer::choose(const model::Experts& experts, float* scores, int* ranking) const {
  std::iota(ranking, ranking + experts.count, 0);
  std::fill(scores + experts.count, scores + padded(experts.count), -INFINITY);
  float total = kernels_.exponentials(scores, padded(experts.count), 1);
  if (!std::isfinite(total)) {
    std::fill_n(scores, experts.count, NAN);  // The fault must reach the logits, where it is reported.
    return;
  }
  const std::span chosen(ranking, experts.chosen);
  std::ranges::partial_sort(ranking, ranking + experts.chosen, ranking + experts.count, {},
                            [&](int expert) { return std::pair(-scores[expert], expert); });
  std::ranges::sort(chosen);
  if (experts.normalises) {
    total = 0;
    for (const int expert : chosen) total += scores[expert];
  }
  for (const int expert : chosen) scores[expert] /= total;
}

void ExpertMixer::route(const Activations& in, int layer, const model::Experts& experts) {
  shares_.reserve(in.rows());
  rankings_.reserve(in.rows());
  const int shared_column = padded(experts.count);
  std::array<Projector::Target, 2> targets{
      {{&weights_.linear({layer, Role::router}), shares_[0], shares_.stride(), experts.count}}};
  if (experts.shared_size > 0)
    targets[1] = {&weights_.linear({layer, Role::shared_router}), shares_[0] + shared_column,
                  shares_.stride(), 1};
  projector_.assign(in, std::span(targets).first(experts.shared_size > 0 ? 2 : 1));
  for_each_index(pool_, in.rows(), [&](int row) {
    choose(experts, shares_[row], rankings_[row]);
    std::array<float, kBlockColumns> ones;
    ones.fill(1);
    if (experts.shared_size > 0)
      kernels_.sigmoid_gate(shares_[row] + shared_column, ones.data(), kBlockColumns);
  });
}

void ExpertMixer::add_groups(Projector::RowGroup whole, int layer, int expert) {
  whole.gate = &weights_.linear({layer, Role::gate, expert});
  whole.up = &weights_.linear({layer, Role::up, expert});
  whole.down = &weights_.linear({layer, Role::down, expert});
  while (!whole.members.empty()) {
    const std::size_t count = std::min<std::size_t>(whole.members.size(), Projector::kSlabRows);
    groups_.push_back(whole);
    groups_.back().members = whole.members.first(count);
    whole.members = whole.members.subspan(count);
    whole.first_row += Projector::kSlabRows;
  }
}

void ExpertMixer::group_rows(const Activations& in, int layer, const model::Experts& experts) {
  const int rows = in.rows();
  const auto chosen_by = [&](int row) { return std::span(rankings_[row], experts.chosen); };
  // The buffers' sizes depend on the number of rows alone, so a step like the last one allocates nothing.
  const bool may_tile = rows * experts.chosen >= kMinTiledGroup * experts.count;
  const int capacity = rows * experts.chosen + (may_tile && kernels_.amx ? experts.count * kAmxTokens : 0);
  Activations& gated = gated_.at(experts.expert.size);
  gathered_.resize(capacity, may_tile);
  gated.resize(capacity, may_tile);
  members_.assign(capacity + rows, {.row = -1});
  groups_.clear();
  groups_.reserve(experts.count + 1 + members_.size() / Projector::kSlabRows);

  sizes_.assign(experts.count, 0);
  for (int row = 0; row < rows; ++row) {
    for (const int expert : chosen_by(row)) ++sizes_[expert];
  }
  next_places_.resize(experts.count);
  const int multiple = gathered_.row_multiple();
  for (int expert = 0, place = 0; expert < experts.count; ++expert) {
    next_places_[expert] = place;
    if (sizes_[expert] == 0) continue;
    add_groups({&gathered_, &gated, place, std::span(members_).subspan(place, sizes_[expert])}, layer,
               expert);
    place += (sizes_[expert] + multiple - 1) / multiple * multiple;
  }
  for (int row = 0; row < rows; ++row) {
    for (const int expert : chosen_by(row)) members_[next_places_[expert]++] = {row, shares_[row][expert]};
  }
  for_each_index(pool_, capacity, [&](int place) {
    if (members_[place].row >= 0) gathered_.copy_row(place, in, members_[place].row);
  });

  if (experts.shared_size == 0) return;
  Activations& shared_gated = shared_gated_.at(experts.shared_size);
  shared_gated.resize(rows);
  for (int row = 0; row < rows; ++row) members_[capacity + row] = {row, shares_[row][padded(experts.count)]};
  add_groups({&in, &shared_gated, 0, std::span(members_).last(rows)}, layer, experts.count);
}

void ExpertMixer::accumulate(const Activations& in, int layer, const model::Experts& experts,
                             const base::RowBuffer<float>& out) {
  if (in.rows() == 0) return;
  route(in, layer, experts);
  group_rows(in, layer, experts);
  projector_.accumulate_mlps(groups_, experts.expert.activation, out);
}

}  // namespace octavo::cpu
