#include "backend/cpu/operations.h"

#include <array>
#include <numeric>

namespace octavo::cpu {
namespace {

using model::Role;
using model::WeightId;

int feature_size(const model::ModelSpec& spec) { return spec.eagle3 ? spec.eagle3->feature_size : 0; }

int output_gate_size(const model::Attention& attention) {
  return attention.has_output_gate ? attention.query_size() : 0;
}

int mixed_size(const model::LayerSpec& layer) {
  return layer.has_attention() ? layer.attention().query_size()
                               : std::get<model::DeltaNet>(layer.mixer).output_size();
}

int feature_part_size(const model::ModelSpec& spec) {
  return spec.eagle3 ? feature_size(spec) / std::max(spec.eagle3->feature_norms, 1) : 0;
}

}  // namespace

Operations::Operations(const model::ModelSpec& spec, const Weights& weights, const Kernels& kernels,
                       base::ThreadPool& pool, KvStore& store, RecurrentLayers& recurrent,
                       const std::optional<SparseSettings>& sparse)
    : spec_(spec),
      weights_(weights),
      kernels_(kernels),
      pool_(pool),
      projector_(kernels, pool),
      attention_(spec, kernels, pool, store, sparse),
      recurrent_(recurrent),
      experts_(spec, weights, kernels, pool, projector_),
      residual_(padded(spec.hidden_size) + kStaggerFloats),
      branch_(residual_.stride()),
      features_(padded(feature_size(spec))),
      joined_(spec.eagle3 ? padded(2 * spec.hidden_size) : 0),
      output_gates_(padded(spec.largest(output_gate_size))),
      normed_(padded(std::max(spec.hidden_size, feature_size(spec))) + kBlockColumns),
      norm_part_(padded(feature_part_size(spec))) {
  normed_.reserve(pool.size());
  norm_part_.reserve(pool.size());
  const auto provide = [&](std::map<int, Activations>& buffers, int width) {
    buffers.try_emplace(width, width, weights.input_forms(), kernels);
  };
  provide(inputs_, spec.hidden_size);
  for (const model::LayerSpec& layer : spec.layers) {
    provide(inputs_, mixed_size(layer));
    if (const auto* mlp = std::get_if<model::Mlp>(&layer.mlp)) provide(gated_, mlp->size);
  }
  if (spec.eagle3) {
    provide(inputs_, feature_size(spec));
    provide(inputs_, 2 * spec.hidden_size);
  }
}

// A task has several rows, because a few rows cost less than waking the threads.
template <class Body>
void Operations::for_each_row(const Body& body) {
  constexpr int kRowsPerTask = 8;
  pool_.run((live_rows() + kRowsPerTask - 1) / kRowsPerTask, [&](int task, int thread) {
    const int end = std::min(live_rows(), (task + 1) * kRowsPerTask);
    for (int row = task * kRowsPerTask; row < end; ++row) body(row, thread);
  });
}

void Operations::prepare(const backend::Batch& batch) {
  batch_ = &batch;
  plan_.assign(batch, spec_.layer_count(), attention_.sparse_block(), recurrent_.layer_count() > 0);
  live_.resize(plan_.rows.size());
  std::iota(live_.begin(), live_.end(), 0);
  work_ = &plan_.work;
  for (base::RowBuffer<float>* buffer : {&residual_, &branch_, &features_, &joined_, &output_gates_})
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
    if (kept != row) std::copy_n(residual_[row], padded(spec_.hidden_size), residual_[kept]);
    live_[kept++] = live_[row];
  }
  live_.resize(kept);
}

void Operations::keep_output_rows() {
  keep_rows([](const PlannedRow& row) { return row.is_output; });
  work_ = &plan_.output_work;
}

void Operations::keep_logits_rows() {
  keep_rows([](const PlannedRow& row) { return row.row->wants_logits; });
}

const float* Operations::read(const Rows& x, int row, int thread) const {
  const float* in = (*x.values)[row];
  if (x.norm == nullptr) return in;
  float* out = normed_[thread];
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

const Activations& Operations::pack(const Rows& x) {
  Activations& packed = inputs_.at(x.width);
  packed.resize(live_rows());
  for_each_row([&](int row, int thread) { packed.set_row(row, read(x, row, thread)); });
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

// The embeddings become the residual stream, except in an EAGLE-3 head, where the state does.
Operations::Rows Operations::embed() {
  const base::RowBuffer<float>& out = spec_.eagle3 ? branch_ : residual_;
  for_each_row([&](int row, int) {
    weights_.read_embedding(planned(row).row->token, out[row]);
    for (float& value : std::span(out[row], spec_.hidden_size)) value *= spec_.embedding_scale;
  });
  return {&out, spec_.hidden_size};
}

Operations::Rows Operations::start_residual(const Rows& x) {
  if (x.values == &residual_) return apply_norm(x);
  for_each_row(
      [&](int row, int thread) { std::copy_n(read(x, row, thread), padded(x.width), residual_[row]); });
  return {&residual_, x.width};
}

Operations::Rows Operations::norm(const Rows& x, WeightId weight, int parts) const {
  return {.values = x.values, .width = x.width, .norm = weights_.norm(weight), .norm_parts = parts};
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

// The last layer needs no queries if no row's output is wanted.
Operations::MixerInput Operations::project_qkv(const Rows& x, int layer) {
  const bool has_queries = layer + 1 < spec_.layer_count() || !plan_.output_work.runs.empty();
  const int q_size = spec_.attention(layer).query_size();
  const int kv_size = spec_.attention(layer).kv_size();
  float* out = attention_.projections()[0];
  const std::size_t stride = attention_.projections().stride();
  std::array<Projector::Target, 4> targets{
      {{&weights_.linear({layer, Role::q}), out, stride, q_size},
       {&weights_.linear({layer, Role::k}), out + q_size, stride, kv_size},
       {&weights_.linear({layer, Role::v}), out + q_size + kv_size, stride, kv_size}}};
  const bool has_gates = has_queries && spec_.attention(layer).has_output_gate;
  if (has_gates)
    targets[3] = {&weights_.linear({layer, Role::output_gate}), output_gates_[0], output_gates_.stride(),
                  q_size};
  projector_.assign(pack(x), std::span(targets).first(has_gates ? 4 : 3).subspan(has_queries ? 0 : 1));
  return {.has_queries = has_queries};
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
  attention_.attend(layer, *work_);
  return {};
}

Operations::MixerInput Operations::project_delta_net(const Rows& x, int layer) {
  const base::RowBuffer<float>& projections = recurrent_.projections();
  constexpr std::array kRoles{Role::recurrent_input, Role::recurrent_gate, Role::write_strength, Role::decay};
  const auto& spec = std::get<model::DeltaNet>(spec_.layers[layer].mixer);
  const std::array sizes{spec.channels(), spec.output_size(), spec.value_heads, spec.value_heads};
  std::array<Projector::Target, kRoles.size()> targets;
  float* out = projections[0];
  for (std::size_t part = 0; part < targets.size(); out += sizes[part++])
    targets[part] = {&weights_.linear({layer, kRoles[part]}), out, projections.stride(), sizes[part]};
  projector_.assign(pack(x), targets);
  return {};
}

Operations::MixerOutput Operations::delta_net(const MixerInput& /*projections*/, int layer) {
  recurrent_.recur(layer);
  return {};
}

const Activations& Operations::merge_heads(MixerOutput mixed, int layer) {
  const int width = mixed_size(spec_.layers[layer]);
  Activations& packed = inputs_.at(width);
  packed.resize(live_rows());
  for_each_row([&](int row, int) {
    float* heads =
        spec_.layers[layer].has_attention() ? attention_.output(live_[row]) : recurrent_.output(live_[row]);
    if (mixed.is_gated) {
      kernels_.sigmoid_gate(output_gates_[live_[row]], heads, padded(width));
      heads = output_gates_[live_[row]];
    }
    std::fill(heads + width, heads + padded(width), 0.0F);  // A wider layer may have written there.
    packed.set_row(row, heads);
  });
  return packed;
}

const Activations& Operations::gate(const Rows& x, int layer, const model::Mlp& mlp) {
  Activations& out = gated_.at(mlp.size);
  projector_.gated(pack(x), weights_.linear({layer, Role::gate}), weights_.linear({layer, Role::up}),
                   mlp.activation, out);
  return out;
}

void Operations::add_experts(const Rows& residual, const Rows& x, int layer, const model::Experts& experts) {
  experts_.accumulate(pack(x), layer, experts, *residual.values);
}

void Operations::write_logits(const Rows& x) {
  const Projector::Target target{&weights_.linear(Role::lm_head), batch_->logits.data(),
                                 static_cast<std::size_t>(spec_.vocabulary_size), spec_.vocabulary_size};
  projector_.assign(pack(x), {&target, 1});
}

}  // namespace octavo::cpu
