#include "backend/cpu/expert_mixer.h"

#include <algorithm>
#include <array>

#include "backend/cpu/expert_choice.h"

namespace octavo::cpu {
namespace {

using model::Role;

constexpr int kRowsPerTask = 16;
// With AMX each group is padded to whole tiles, which pays only if the groups have this many rows on average.
constexpr int kMinTiledGroup = 8;

int max_experts(const model::ModelSpec& spec) {
  int most = 0;
  for (const model::LayerSpec& layer : spec.layers) {
    if (layer.experts() != nullptr) most = std::max(most, layer.experts()->count);
  }
  return most;
}

// The router's matrix often has floats, but the experts' rows need them only if their own matrices do.
InputForms forms_for_experts(const model::ModelSpec& spec, const Weights& weights) {
  InputForms forms;
  for (int layer = 0; layer < spec.layer_count(); ++layer) {
    const model::Experts* experts = spec.layers[layer].experts();
    for (int expert = 1; experts != nullptr && expert <= experts->count; ++expert) {
      const Projector::MlpWeights mlp(weights, experts->expert, layer, expert);
      for (const Linear* linear : {mlp.gate, mlp.up, mlp.down}) {
        if (linear != nullptr) forms.add(linear->weight.format());
      }
    }
  }
  return forms;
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
  for (const model::LayerSpec& layer : spec.layers) {
    const model::Experts* experts = layer.experts();
    if (experts == nullptr) continue;
    gated_.try_emplace(experts->expert.size, experts->expert.size, gathered_.forms(), kernels);
    shared_gated_.try_emplace(experts->shared_size, experts->shared_size, weights.input_forms(), kernels);
  }
}

void ExpertMixer::route(const Activations& in, int layer, const model::Experts& experts) {
  shares_.reserve(in.rows());
  rankings_.reserve(in.rows());
  const int shared_column = padded(experts.count);
  std::array<Projector::Target, 2> targets{
      {{&weights_.linear({layer, Role::router}), shares_[0], shares_.stride(), experts.count}}};
  if (experts.gates_shared)
    targets[1] = {&weights_.linear({layer, Role::shared_router}), shares_[0] + shared_column,
                  shares_.stride(), 1};
  projector_.assign(in, std::span(targets).first(experts.gates_shared ? 2 : 1));
  pool_.run_in_groups(in.rows(), kRowsPerTask, [&](int row, int) {
    choose_experts(kernels_, experts, weights_.norm({layer, Role::choice_bias}), shares_[row],
                   rankings_[row]);
    if (experts.gates_shared) {
      apply_sigmoid(kernels_, shares_[row] + shared_column, kBlockColumns);
    } else {
      shares_[row][shared_column] = 1;
    }
  });
}

void ExpertMixer::add_groups(Projector::RowGroup whole) {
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
    add_groups({&gathered_,
                &gated,
                place,
                std::span(members_).subspan(place, sizes_[expert]),
                {weights_, experts.expert, layer, expert + 1}});
    place += (sizes_[expert] + multiple - 1) / multiple * multiple;
  }
  for (int row = 0; row < rows; ++row) {
    for (const int expert : chosen_by(row)) members_[next_places_[expert]++] = {row, shares_[row][expert]};
  }
  pool_.run_in_groups(capacity, kRowsPerTask, [&](int place, int) {
    if (members_[place].row >= 0) gathered_.copy_row(place, in, members_[place].row);
  });

  if (experts.shared_size == 0) return;
  Activations& shared_gated = shared_gated_.at(experts.shared_size);
  shared_gated.resize(rows);
  for (int row = 0; row < rows; ++row) members_[capacity + row] = {row, shares_[row][padded(experts.count)]};
  add_groups({&in,
              &shared_gated,
              0,
              std::span(members_).last(rows),
              {weights_, experts.expert, layer, experts.shared_number()}});
}

void ExpertMixer::accumulate(const Activations& in, int layer, const model::Experts& experts,
                             const base::RowBuffer<float>& out) {
  if (in.rows() == 0) return;
  group_rows(in, layer, experts);
  projector_.accumulate_mlps(groups_, out);
}

}  // namespace octavo::cpu
