#include "backend/cpu/forward_pass.h"

#include "base/clock.h"
#include "model/forward.h"

namespace octavo::cpu {
namespace {

constexpr int kMaxMemoryBoundRows = 16;  // A pass with more rows says little about how to prefetch.

}  // namespace

void ForwardPass::start(const backend::Batch& batch) {
  batch_ = batch;
  next_layer_ = 0;
}

bool ForwardPass::advance() {
  const int layer = next_layer_++;
  if (layer == 0) {
    ops_.prepare(batch_);
    residual_ = model::embed(ops_, spec_);
    tuner_ = ops_.live_rows() == 1 ? &one_row_tuner_ : &few_rows_tuner_;
    is_timed_ = ops_.live_rows() <= kMaxMemoryBoundRows;
  }
  write_features(layer);
  write_taps(layer);
  if (layer < spec_.layer_count()) {
    const auto started = base::Clock::now();
    ops_.use_prefetching(is_timed_ ? tuner_->way_for(layer) : tuner_->best());
    run_layer(layer);
    if (is_timed_) tuner_->observe_layer(layer, base::milliseconds_since(started));
    return false;
  }
  if (is_timed_) tuner_->end_pass();
  if (spec_.is_encoder()) return true;
  ops_.use_prefetching(tuner_->best());
  ops_.keep_logits_rows();
  for (int row = 0; row < ops_.live_rows() && !batch_.last_outputs.empty(); ++row)
    std::copy_n((*residual_.values)[row], spec_.hidden_size, &batch_.last_outputs[row * spec_.hidden_size]);
  model::write_logits(ops_, residual_);
  return true;
}

void ForwardPass::run_layer(int layer) {
  const Operations::MixerInput input = model::before_mixer(ops_, spec_, layer, residual_);
  // A row whose output nobody wants is finished once its last keys and values are stored.
  const bool drops_rows = layer == ops_.last_layer_of_all_rows();
  if (drops_rows) ops_.keep_output_rows();
  model::after_mixer(ops_, spec_, layer, model::mix(ops_, spec_, layer, input), residual_);
  if (drops_rows && layer + 1 < spec_.layer_count()) ops_.plan_output_rows();
}

void ForwardPass::write_features(int layer) const {
  if (batch_.features.empty()) return;
  float* out = batch_.features.data();
  for (int row = 0; row < ops_.live_rows(); ++row) {
    const PlannedRow& planned = ops_.planned(row);
    if (!planned.row->wants_features) continue;
    for (const int wanted : planned.segment->feature_layers) {
      if (wanted == layer) std::copy_n((*residual_.values)[row], spec_.hidden_size, out);
      out += spec_.hidden_size;
    }
  }
}

void ForwardPass::write_taps(int layer) const {
  const std::size_t taps = batch_.tap_layers.size();
  for (std::size_t tap = 0; tap < taps; ++tap) {
    if (batch_.tap_layers[tap] != layer) continue;
    for (int row = 0; row < ops_.live_rows(); ++row) {
      std::copy_n((*residual_.values)[row], spec_.hidden_size,
                  &batch_.taps[(ops_.plan_index(row) * taps + tap) * spec_.hidden_size]);
    }
  }
}

}  // namespace octavo::cpu
