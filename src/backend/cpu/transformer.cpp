#include "backend/cpu/transformer.h"

#include <array>
#include <numeric>

namespace octavo::cpu {

Transformer::Transformer(const model::ModelSpec& spec, const Weights& weights, const Kernels& kernels,
                         base::ThreadPool& pool, KvStore& store, const std::optional<SparseSettings>& sparse)
    : spec_(spec),
      weights_(weights),
      kernels_(kernels),
      pool_(pool),
      projector_(kernels, pool),
      attention_(spec, kernels, pool, store, sparse),
      residual_(padded(spec.hidden_size) + 16),  // staggered over the cache's sets
      branch_(residual_.stride()),
      scratch_(padded(spec.hidden_size)),
      normed_(spec.hidden_size, weights, kernels),
      attended_(spec.heads * spec.head_size, weights, kernels),
      gated_(spec.mlp_size, weights, kernels),
      experts_(spec, weights, kernels, projector_) {
  scratch_.reserve(pool.size());
  if (weights.fusion) {
    head_input_ = std::make_unique<HeadInput>(spec, weights, *weights.fusion, kernels, pool, projector_);
  }
}

// A few rows cost less than waking the threads.
template <class Body>
void Transformer::for_each_row(const Body& body) {
  constexpr int kRowsEach = 8;
  pool_.run((rows() + kRowsEach - 1) / kRowsEach, [&](int task, int thread) {
    for (int row = task * kRowsEach; row < std::min(rows(), (task + 1) * kRowsEach); ++row) body(row, thread);
  });
}

void Transformer::forward(const backend::Batch& batch) {
  plan_.assign(batch, spec_.layers, attention_.sparse_block());
  live_.resize(plan_.rows.size());
  std::iota(live_.begin(), live_.end(), 0);
  residual_.reserve(rows());
  attention_.prepare(plan_);

  embed(batch);
  for (int layer = 0; layer <= spec_.layers; ++layer) {
    write_features(layer, batch.features);
    write_taps(layer, batch);
    if (layer < spec_.layers) run_layer(layer);
  }
  write_logits(batch.logits);
}

void Transformer::run_layer(int index) {
  const Layer& layer = weights_.layers[index];
  const bool is_last = index == spec_.layers - 1;
  const bool attends = !is_last || !plan_.outputs.empty();

  project_qkv(index == 0 && head_input_ ? head_input_->joined() : normalise(layer.attention_norm), layer,
              attends);
  attention_.store(index, layer, attends);
  attention_.attend(index, is_last ? plan_.output_work : plan_.work);
  if (is_last) keep_only_outputs();
  attended_.resize(rows());
  for_each_row([&](int row, int) { attended_.set_row(row, attention_.output(live_[row])); });
  add_to_residual(attended_, layer.o, layer.after_attention_norm);

  const Activations& normed = normalise(layer.mlp_norm);
  if (layer.router) return experts_.accumulate(normed, *layer.router, layer.mlps, residual_);
  projector_.gated(normed, layer.mlps.front(), spec_.activation, gated_);
  add_to_residual(gated_, layer.mlps.front().down, layer.after_mlp_norm);
}

void Transformer::add_to_residual(const Activations& in, const Linear& linear,
                                  const std::vector<float>& norm) {
  if (norm.empty()) return projector_.accumulate(in, linear, residual_);
  const int size = spec_.hidden_size;
  branch_.reserve(rows());
  const Projector::Target target{&linear, branch_[0], branch_.stride(), size};
  projector_.assign(in, {&target, 1});
  for_each_row([&](int row, int) {
    kernels_.rms_norm(branch_[row], norm.data(), padded(size), size, spec_.norm_epsilon, branch_[row]);
    std::transform(branch_[row], branch_[row] + size, residual_[row], residual_[row], std::plus());
  });
}

void Transformer::embed(const backend::Batch& batch) {
  if (head_input_) return head_input_->read(batch.input, plan_, residual_);
  for_each_row([&](int row, int) {
    weights_.embedding.read_row(plan_.rows[row].row->token, residual_[row]);
    for (float& value : std::span(residual_[row], spec_.hidden_size)) value *= spec_.embedding_scale;
  });
}

const Activations& Transformer::normalise(const std::vector<float>& norm) {
  const int count = padded(spec_.hidden_size);
  normed_.resize(rows());
  for_each_row([&](int row, int thread) {
    if (norm.empty()) return normed_.set_row(row, residual_[row]);
    kernels_.rms_norm(residual_[row], norm.data(), count, spec_.hidden_size, spec_.norm_epsilon,
                      scratch_[thread]);
    normed_.set_row(row, scratch_[thread]);
  });
  return normed_;
}

void Transformer::project_qkv(const Activations& in, const Layer& layer, bool with_queries) {
  const int q_size = spec_.heads * spec_.head_size;
  const int kv_size = spec_.kv_heads * spec_.head_size;
  float* out = attention_.projections()[0];
  const std::size_t stride = attention_.projections().stride();
  const std::array<Projector::Target, 3> targets{{{&layer.q, out, stride, q_size},
                                                  {&layer.k, out + q_size, stride, kv_size},
                                                  {&layer.v, out + q_size + kv_size, stride, kv_size}}};
  projector_.assign(in, std::span(targets).subspan(with_queries ? 0 : 1));
}

void Transformer::keep_only_outputs() {
  live_.assign(plan_.outputs.begin(), plan_.outputs.end());
  for (int row = 0; row < rows(); ++row) {
    if (live_[row] != row) std::copy_n(residual_[live_[row]], spec_.hidden_size, residual_[row]);
  }
}

void Transformer::write_features(int layer, std::span<float> features) {
  if (features.empty()) return;
  float* out = features.data();
  for (int row = 0; row < rows(); ++row) {
    const PlannedRow& planned = plan_.rows[live_[row]];
    if (!planned.row->wants_features) continue;
    for (const int wanted : planned.segment->feature_layers) {
      if (wanted == layer) std::copy_n(residual_[row], spec_.hidden_size, out);
      out += spec_.hidden_size;
    }
  }
}

void Transformer::write_taps(int layer, const backend::Batch& batch) {
  const std::size_t taps = batch.tap_layers.size();
  for (std::size_t tap = 0; tap < taps; ++tap) {
    for (int row = 0; batch.tap_layers[tap] == layer && row < rows(); ++row) {
      std::copy_n(residual_[row], spec_.hidden_size,
                  &batch.taps[(live_[row] * taps + tap) * spec_.hidden_size]);
    }
  }
}

void Transformer::write_logits(std::span<float> logits) {
  int kept = 0;
  for (int row = 0; row < rows(); ++row) {
    if (!plan_.rows[live_[row]].row->wants_logits) continue;
    if (kept != row) std::copy_n(residual_[row], spec_.hidden_size, residual_[kept]);
    live_[kept++] = live_[row];
  }
  live_.resize(kept);
  const Projector::Target target{&weights_.head, logits.data(),
                                 static_cast<std::size_t>(spec_.vocabulary_size), spec_.vocabulary_size};
  projector_.assign(normalise(weights_.final_norm), {&target, 1});
}

}  // namespace octavo::cpu
