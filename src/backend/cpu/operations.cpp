#include "backend/cpu/operations.h"

#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace octavo::cpu {
namespace {

using model::Role;
using model::WeightId;

int feature_size(const model::ModelSpec& spec) {
  return spec.drafting_head ? spec.drafting_head->feature_size : 0;
}

int output_gate_size(const model::Attention& attention) {
  return attention.gate_size() > 0 ? attention.query_size() : 0;
}

int widest_packed_input(const model::ModelSpec& spec) {
  int widest = spec.hidden_size;
  for (const model::LayerSpec& layer : spec.layers) widest = std::max(widest, layer.mixed_size());
  return padded(widest);
}

int feature_part_size(const model::ModelSpec& spec) {
  return spec.drafting_head ? feature_size(spec) / std::max(spec.drafting_head->feature_norms, 1) : 0;
}

}  // namespace

Operations::Operations(const model::ModelSpec& spec, const Weights& weights, const Kernels& kernels,
                       base::ThreadPool& pool, KvStore& store, RecurrentLayers& recurrent,
                       const std::optional<SparseSettings>& sparse)
    : spec_(spec),
      weights_(weights),
      kernels_(kernels),
      pool_(pool),
      adapters_(kernels, pool, weights),
      projector_(kernels, pool, &adapters_),
      attention_(spec, kernels, pool, store, sparse),
      recurrent_(recurrent),
      experts_(spec, weights, kernels, pool, projector_),
      residual_(padded(spec.hidden_size) + kStaggerFloats),
      branch_(residual_.stride()),
      features_(padded(feature_size(spec))),
      embeddings_(spec.drafting_head ? padded(spec.embedding_size()) : 0),
      joined_(spec.drafting_head ? padded(2 * spec.embedding_size()) : 0),
      sum_(spec.first_experts() != nullptr ? residual_.stride() : 0),
      layer_inputs_(spec.layer_input_size * spec.layer_count()),
      gated_layer_input_(spec.layer_input_size),
      output_gates_(padded(spec.largest(output_gate_size))),
      normed_(padded(std::max(spec.hidden_size, feature_size(spec))) + kBlockColumns),
      norm_part_(padded(feature_part_size(spec))),
      layer_embeddings_(layer_inputs_.stride()),
      rotated_(widest_packed_input(spec)) {
  rotated_.reserve(pool.size());
  layer_embeddings_.reserve(pool.size());
  normed_.reserve(pool.size());
  norm_part_.reserve(pool.size());
  const auto provide = [&](std::map<int, Activations>& buffers, int width) {
    buffers.try_emplace(width, width, weights.input_forms(), kernels);
  };
  provide(inputs_, spec.hidden_size);
  for (const model::LayerSpec& layer : spec.layers) {
    if (layer.has_mixer()) provide(inputs_, layer.mixed_size());
    if (layer.dense_mlp() != nullptr) provide(gated_, layer.dense_mlp()->size);
  }
  if (spec.layer_input_size > 0) provide(inputs_, spec.layer_input_size);
  if (spec.drafting_head) {
    provide(inputs_, feature_size(spec));
    provide(inputs_, 2 * spec.embedding_size());
  }
}

// A task has several rows, because a few rows cost less than waking the threads.
template <class Body>
void Operations::for_each_row(const Body& body) {
  constexpr int kRowsPerTask = 2;
  pool_.run_in_groups(live_rows(), kRowsPerTask, body);
}

void Operations::prepare(const backend::Batch& batch) {
  batch_ = &batch;
  const bool needs_all = recurrent_.layer_count() > 0 || !batch.tap_layers.empty();
  int rows = 0;
  for (const backend::Segment& segment : batch.segments) rows += static_cast<int>(segment.rows.size());
  plan_.run_rows =
      DenseAttention::run_rows(rows, spec_.largest(&model::Attention::kv_heads), pool_.threads());
  plan_.assign(batch, spec_.layer_count(), attention_.sparse_block(),
               needs_all ? RowPlan::Needed::all : RowPlan::Needed::writers_and_outputs);
  // Taps are taken of every row, and sparse attention works on whole blocks of them.
  const bool drops_early = batch.tap_layers.empty() && attention_.sparse_block() == 0;
  last_layer_of_all_rows_ = drops_early ? spec_.last_storing_layer() : spec_.layer_count() - 1;
  live_.resize(plan_.rows.size());
  std::iota(live_.begin(), live_.end(), 0);
  note_row_adapters();
  work_ = &plan_.work;
  for (base::RowBuffer<float>* buffer : {&residual_, &branch_, &features_, &embeddings_, &joined_, &sum_,
                                         &layer_inputs_, &gated_layer_input_, &output_gates_})
    buffer->reserve(live_rows());
  for (std::map<int, Activations>* buffers : {&inputs_, &gated_}) {
    for (auto& entry : *buffers) entry.second.resize(live_rows());
  }
  attention_.prepare(plan_);
  recurrent_.prepare(batch);
}

template <class Predicate>
void Operations::keep_rows(const Predicate& is_kept) {
  int kept = 0;
  for (int row = 0; row < live_rows(); ++row) {
    if (!is_kept(planned(row))) continue;
    if (kept != row) {
      std::copy_n(residual_[row], padded(spec_.hidden_size), residual_[kept]);
      std::copy_n(layer_inputs_[row], layer_inputs_.stride(), layer_inputs_[kept]);
    }
    live_[kept++] = live_[row];
  }
  live_.resize(kept);
  note_row_adapters();
}

void Operations::note_row_adapters() {
  std::vector<int>& adapters = adapters_.row_adapters();
  adapters.resize(live_.size());
  for (int row = 0; row < live_rows(); ++row) adapters[row] = planned(row).segment->adapter;
}

void Operations::keep_output_rows() {
  keep_rows([](const PlannedRow& row) { return row.is_output; });
  work_ = &plan_.output_work;
}

void Operations::plan_output_rows() {
  plan_.assign(*batch_, spec_.layer_count(), 0, RowPlan::Needed::outputs);
  std::iota(live_.begin(), live_.end(), 0);
  attention_.prepare(plan_);
}

void Operations::keep_logits_rows() {
  keep_rows([](const PlannedRow& row) { return row.row->wants_logits; });
}

const float* Operations::read(const Rows& x, int row, int thread) const {
  const float* in = (*x.values)[row];
  if (x.norm == nullptr) return in;
  float* out = normed_[thread];
  if (x.norm_bias != nullptr) {
    kernels_.layer_norm(in, x.norm, x.norm_bias, padded(x.width), x.width, spec_.norm_epsilon, out);
    return out;
  }
  if (x.norm_parts == 1) {
    kernels_.rms_norm(in, x.norm, padded(x.width), x.width, spec_.norm_epsilon, out);
    return out;
  }
  // The kernel needs zeros after its input, so each part is copied out first.
  const int size = x.width / x.norm_parts;
  for (int first = 0; first < x.width; first += size) {
    std::copy_n(in + first, size, norm_part_[thread]);
    kernels_.rms_norm(norm_part_[thread], x.norm + first, padded(size), size, spec_.norm_epsilon,
                      out + first);
  }
  std::fill(out + x.width, out + padded(x.width), 0.0F);
  return out;
}

void Operations::set_row(Activations& packed, int row, const float* values, const Linear* reader,
                         int thread) const {
  if (reader != nullptr && reader->input_range) {
    clamp_to(*reader->input_range, values, reader->weight.block_count() * kBlockColumns, rotated_[thread]);
    values = rotated_[thread];
  }
  if (reader == nullptr || reader->input_factors.empty()) return packed.set_row(row, values);
  reader->transform_input(kernels_, values, 0, kBlockColumns, reader->weight.block_count(), rotated_[thread]);
  packed.set_row(row, rotated_[thread]);
}

const Activations& Operations::pack(const Rows& x, const Linear* reader) {
  Activations& packed = inputs_.at(x.width);
  packed.resize(live_rows());
  for_each_row([&](int row, int thread) { set_row(packed, row, read(x, row, thread), reader, thread); });
  return packed;
}

Operations::Rows Operations::apply_norm(const Rows& x) {
  if (x.norm == nullptr) return x;
  for_each_row([&](int row, int thread) { std::copy_n(read(x, row, thread), x.width, (*x.values)[row]); });
  return {x.values, x.width};
}

Operations::Rows Operations::read_inputs(const base::RowBuffer<float>& buffer, int width) {
  for_each_row([&](int row, int) {
    if (const float* given = planned(row).row->input) {
      std::copy_n(given, width, buffer[row]);
    } else {
      std::fill_n(buffer[row], width, 0.0F);
    }
  });
  return {&buffer, width};
}

// The embeddings become the residual stream, except in a head, where the state does.
Operations::Rows Operations::embed() {
  const base::RowBuffer<float>& out = spec_.drafting_head ? embeddings_ : residual_;
  for_each_row([&](int row, int) {
    const backend::Row& given = *planned(row).row;
    const std::span<float> embedding(out[row], spec_.embedding_size());
    if (given.input != nullptr && !spec_.drafting_head)
      return static_cast<void>(std::copy_n(given.input, embedding.size(), out[row]));
    weights_.read_embedding(given.token, out[row]);
    for (float& value : embedding) value *= spec_.embedding_scale;
    if (spec_.token_types == 0) return;
    model::add_position_and_type(weights_.norm(Role::position_embedding), weights_.norm(Role::type_embedding),
                                 given.position, given.token_type, embedding);
  });
  return {&out, spec_.embedding_size()};
}

Operations::Rows Operations::start_residual(const Rows& x) {
  if (x.values == &residual_) return apply_norm(x);
  for_each_row(
      [&](int row, int thread) { std::copy_n(read(x, row, thread), padded(x.width), residual_[row]); });
  return {&residual_, x.width};
}

Operations::Rows Operations::norm(const Rows& x, WeightId weight, int parts) const {
  return {.values = x.values,
          .width = x.width,
          .norm = weights_.norm(weight),
          .norm_parts = parts,
          .norm_bias = weights_.norm_bias(weight)};
}

Operations::Rows Operations::zeros() {
  for_each_row([&](int row, int) { std::fill_n(sum_[row], sum_.stride(), 0.0F); });
  return {&sum_, spec_.hidden_size};
}

void Operations::scale(const Rows& residual, WeightId weight) {
  for_each_row([&, factor = *weights_.norm(weight)](int row, int) {
    for (float& value : std::span((*residual.values)[row], residual.width)) value *= factor;
  });
}

Operations::Rows Operations::concat(const Rows& first, const Rows& second) {
  for_each_row([&](int row, int thread) {
    std::copy_n(read(first, row, thread), first.width, joined_[row]);
    std::copy_n(read(second, row, thread), second.width, joined_[row] + first.width);
  });
  return {&joined_, first.width + second.width};
}

Operations::Rows Operations::project(const Activations& x, WeightId weight) {
  const Projector::Target target{&weights_.linear(weight), branch_[0], branch_.stride(), spec_.hidden_size};
  projector_.assign(x, {&target, 1});
  return {&branch_, spec_.hidden_size};
}

void Operations::add(const Rows& residual, const Rows& x) {
  for_each_row([&](int row, int thread) {
    const float* addition = read(x, row, thread);
    float* sum = (*residual.values)[row];
    std::transform(addition, addition + x.width, sum, sum, std::plus());
  });
}

void Operations::project_and_add(const Rows& residual, const Activations& x, WeightId weight) {
  projector_.accumulate(x, weights_.linear(weight), *residual.values);
}

// The last layer that all the rows pass needs no queries if no row's output is wanted.
Operations::MixerInput Operations::project_qkv(const Rows& x, int layer) {
  const model::Attention& spec = spec_.attention(layer);
  const bool has_queries = layer < last_layer_of_all_rows_ || !plan_.output_work.runs.empty();
  const base::RowBuffer<float>& qkv = attention_.projections();
  std::array<Projector::Target, 4> targets;
  std::size_t count = 0;
  const auto add_target = [&](Role role, const base::RowBuffer<float>& out, int first_column, int columns) {
    targets[count++] = {&weights_.linear({layer, role}), out[0] + first_column, out.stride(), columns};
  };
  if (has_queries) add_target(Role::q, qkv, 0, spec.query_size());
  if (!spec.kv_source) {
    add_target(Role::k, qkv, spec.query_size(), spec.kv_size());
    add_target(Role::v, qkv, spec.query_size() + spec.kv_size(), spec.kv_size());
  }
  if (has_queries && spec.gate_size() > 0) add_target(Role::output_gate, output_gates_, 0, spec.gate_size());
  projector_.assign(pack(x, &weights_.linear({layer, Role::q})), std::span(targets).first(count));
  return {.has_queries = has_queries};
}

Operations::MixerInput Operations::norm_values(MixerInput qkv, WeightId weight) const {
  qkv.v_norm = weights_.norm(weight);
  return qkv;
}

Operations::MixerInput Operations::norm_qk(MixerInput qkv, WeightId q_weight, WeightId k_weight) const {
  qkv.q_norm = weights_.norm(q_weight);
  qkv.k_norm = weights_.norm(k_weight);
  return qkv;
}

Operations::MixerInput Operations::scale_queries(MixerInput qkv, int layer) const {
  qkv.query_scale = spec_.attention(layer).query_scale;
  return qkv;
}

Operations::MixerInput Operations::rotate_and_store(const MixerInput& qkv, int layer) {
  attention_.rotate_and_store(layer, qkv);
  return qkv;
}

Operations::MixerOutput Operations::attend(const MixerInput& /*qkv*/, int layer) {
  attention_.attend(layer, *work_,
                    spec_.attention(layer).has_sinks ? weights_.norm({layer, Role::sinks}) : nullptr);
  return {};
}

Operations::MixerInput Operations::project_recurrent(const Rows& x, int layer) {
  const base::RowBuffer<float>& projections = recurrent_.projections();
  std::array<Projector::Target, 4> targets;
  std::size_t count = 0;
  float* out = projections[0];
  for (const auto& [role, size] : recurrent_.projections_of(layer))
    targets.at(count++) = {&weights_.linear({layer, role}), std::exchange(out, out + size),
                           projections.stride(), size};
  projector_.assign(pack(x, targets[0].linear), std::span(targets).first(count));
  return {};
}

Operations::MixerOutput Operations::recur(const MixerInput& /*projections*/, int layer) {
  recurrent_.recur(layer);
  return {};
}

// Returns the gated heads, in the row's buffer for its gates.
float* Operations::apply_gates(const model::Attention& spec, int plan_row) const {
  float* gates = output_gates_[plan_row];
  for (int head = spec.heads - 1; head >= 0 && spec.output_gate == model::OutputGate::by_head; --head)
    std::fill_n(gates + head * spec.head_size, spec.head_size, float{gates[head]});
  kernels_.sigmoid_gate(gates, attention_.output(plan_row), padded(spec.query_size()));
  return gates;
}

const Activations& Operations::merge_heads(MixerOutput mixed, int layer) {
  const model::LayerSpec& spec = spec_.layers[layer];
  const int width = spec.mixed_size();
  Activations& packed = inputs_.at(width);
  packed.resize(live_rows());
  const Linear& reader = weights_.linear({layer, model::mixer_output_role(spec)});
  for_each_row([&](int row, int thread) {
    float* heads = spec.is_recurrent() ? recurrent_.finish_output(layer, live_[row])
                   : mixed.is_gated    ? apply_gates(spec.attention(), live_[row])
                                       : attention_.output(live_[row]);
    std::fill(heads + width, heads + padded(width), 0.0F);  // A wider layer may have written there.
    set_row(packed, row, heads, &reader, thread);
  });
  return packed;
}

const Activations& Operations::gate(const Rows& x, int layer, const model::Mlp& mlp) {
  Activations& out = gated_.at(mlp.size);
  projector_.gated(pack(x, &weights_.linear({layer, Role::up})), {weights_, mlp, layer}, out);
  return out;
}

void Operations::route(const Activations& x, int layer) {
  experts_.route(x, layer, *spec_.layers[layer].experts());
}

void Operations::add_experts(const Rows& sum, const Activations& x, int layer) {
  experts_.accumulate(x, layer, *spec_.layers[layer].experts(), *sum.values);
}

// A layer's input is the mean of a normed projection and a scaled embedding, times the root of 2.
void Operations::make_layer_inputs(const Rows& embeddings) {
  const int size = spec_.layer_input_size, all = size * spec_.layer_count();
  const Projector::Target target{&weights_.linear(Role::layer_input_projection), layer_inputs_[0],
                                 layer_inputs_.stride(), all};
  projector_.assign(pack(embeddings), {&target, 1});
  const float embedding_scale = std::sqrt(static_cast<float>(size));
  for_each_row([&](int row, int thread) {
    float *inputs = layer_inputs_[row], *embedded = layer_embeddings_[thread];
    for (float* input = inputs; input < inputs + all; input += size)
      kernels_.rms_norm(input, weights_.norm(Role::layer_input_norm), size, size, spec_.norm_epsilon, input);
    weights_.layer_embeddings().read(planned(row).row->token, embedded);
    for (int i = 0; i < all; ++i)
      inputs[i] = (inputs[i] + embedded[i] * embedding_scale) * (std::numbers::sqrt2_v<float> / 2);
  });
}

Operations::Rows Operations::gate_layer_input(const Rows& x, int layer) {
  const int size = spec_.layer_input_size;
  const Projector::Target target{&weights_.linear({layer, Role::layer_input_gate}), gated_layer_input_[0],
                                 gated_layer_input_.stride(), size};
  projector_.assign(pack(x), {&target, 1});
  for_each_row([&](int row, int) {
    kernels_.gate[static_cast<int>(model::Activation::gelu)](gated_layer_input_[row],
                                                             layer_inputs_[row] + layer * size, size);
  });
  return {&gated_layer_input_, size};
}

Operations::Rows Operations::project_to_features(const Rows& x) {
  const Projector::Target target{&weights_.linear(Role::state_projection), features_[0], features_.stride(),
                                 feature_size(spec_)};
  projector_.assign(pack(x), {&target, 1});
  return {&features_, feature_size(spec_)};
}

void Operations::write_logits(const Rows& x) {
  const Projector::Target target{&weights_.linear(Role::lm_head), batch_->logits.data(),
                                 static_cast<std::size_t>(spec_.vocabulary_size), spec_.vocabulary_size,
                                 spec_.logit_cap};
  projector_.assign(pack(x), {&target, 1});
}

}  // namespace octavo::cpu
