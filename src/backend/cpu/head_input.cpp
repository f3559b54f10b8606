#include "backend/cpu/head_input.h"

namespace octavo::cpu {

HeadInput::HeadInput(const model::ModelSpec& spec, const Weights& weights, const FusionWeights& fusion,
                     const Kernels& kernels, base::ThreadPool& pool, Projector& projector)
    : spec_(spec),
      fusion_(fusion),
      embedding_norm_(weights.layers.front().attention_norm),
      kernels_(kernels),
      pool_(pool),
      projector_(projector),
      part_size_(fusion.feature_size / std::max(static_cast<int>(fusion.feature_norms.size()), 1)),
      part_(padded(part_size_)),
      features_(padded(fusion.feature_size) + kBlockColumns),
      embedding_(padded(spec.hidden_size)),
      pair_(2 * padded(spec.hidden_size)),
      fused_(fusion.feature_size, weights, kernels),
      joined_(2 * spec.hidden_size, weights, kernels) {
  for (auto* buffer : {&part_, &features_, &embedding_, &pair_}) buffer->reserve(pool.size());
}

void HeadInput::normalise(const float* in, const std::vector<float>& norm, int size, float* out) const {
  kernels_.rms_norm(in, norm.data(), padded(size), size, spec_.norm_epsilon, out);
}

void HeadInput::read(backend::Input input, const RowPlan& plan, const base::RowBuffer<float>& residual) {
  const int rows = static_cast<int>(plan.rows.size());
  joined_.resize(rows);
  if (input == backend::Input::features) fuse(plan, residual);
  pool_.run(rows, [&](int row, int thread) {
    float* state = residual[row];
    if (input == backend::Input::state) {
      std::copy_n(plan.rows[row].row->input, spec_.hidden_size, state);
      if (!fusion_.state_norm.empty()) normalise(state, fusion_.state_norm, spec_.hidden_size, state);
    }
    join(plan.rows[row].row->token, state, row, thread);
  });
}

void HeadInput::fuse(const RowPlan& plan, const base::RowBuffer<float>& states) {
  const int rows = static_cast<int>(plan.rows.size());
  fused_.resize(rows);
  pool_.run(rows, [&](int row, int thread) { read_features(plan.rows[row].row->input, row, thread); });
  const Projector::Target target{&fusion_.fc, states[0], states.stride(), spec_.hidden_size};
  projector_.assign(fused_, {&target, 1});
}

void HeadInput::read_features(const float* in, int row, int thread) {
  float* out = features_[thread];
  if (in == nullptr) {
    std::fill_n(out, fusion_.feature_size, 0.0F);
  } else if (fusion_.feature_norms.empty()) {
    std::copy_n(in, fusion_.feature_size, out);
  } else {
    for (std::size_t part = 0; part < fusion_.feature_norms.size(); ++part) {
      std::copy_n(in + part * part_size_, part_size_, part_[thread]);
      normalise(part_[thread], fusion_.feature_norms[part], part_size_, out + part * part_size_);
    }
  }
  fused_.set_row(row, out);
}

void HeadInput::join(Token token, float* state, int row, int thread) {
  const int size = spec_.hidden_size;
  float* pair = pair_[thread];
  formats::to_floats(fusion_.embedding.type, fusion_.embedding.row(token),
                     std::span(embedding_[thread], size));
  normalise(embedding_[thread], embedding_norm_, size, pair);
  normalise(state, fusion_.hidden_norm, size, pair + size);
  if (fusion_.norm_before_residual) std::copy_n(pair + size, size, state);
  joined_.set_row(row, pair);
}

}  // namespace octavo::cpu
