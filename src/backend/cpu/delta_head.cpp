#include "backend/cpu/delta_head.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace octavo::cpu {
namespace {

constexpr float kUnitEpsilon = 1e-6F;  // Under the root, when a query or key is scaled to length 1.

int head_width(const model::DeltaNet& spec) { return 2 * padded(spec.key_size) + padded(spec.value_size); }

}  // namespace

// Calls `copy(channel, place, size)` for the query, the key and the value: where each lies among the layer's
// channels, and within this head's width.
template <class Copy>
void DeltaHead::for_each_part(const Copy& copy) const {
  const int keys = spec_.key_heads * spec_.key_size, key = spec_.key_head_of(head_) * spec_.key_size;
  copy(key, 0, spec_.key_size);
  copy(keys + key, key_size_, spec_.key_size);
  copy(2 * keys + head_ * spec_.value_size, 2 * key_size_, spec_.value_size);
}

DeltaHead::DeltaHead(const model::DeltaNet& spec, int head, int layer, const Weights& weights,
                     const Kernels& kernels, float norm_epsilon)
    : spec_(spec),
      kernels_(kernels),
      head_(head),
      key_size_(padded(spec.key_size)),
      value_size_(padded(spec.value_size)),
      width_(head_width(spec)),
      decay_rate_(weights.norm({layer, model::Role::decay_rate})[head]),
      decay_bias_(weights.norm({layer, model::Role::decay_bias})[head]),
      norm_epsilon_(norm_epsilon),
      norm_(weights.norm({layer, model::Role::recurrent_norm})),
      taps_(spec.taps * width_),
      scales_(2 * key_size_, 1) {
  std::fill_n(scales_.begin(), key_size_, 1 / std::sqrt(static_cast<float>(spec.key_size)));
  const float* stored = weights.norm({layer, model::Role::convolution});  // [channels, taps]
  for_each_part([&](int channel, int place, int size) {
    for (int i = 0; i < size; ++i) {
      for (int tap = 0; tap < spec.taps; ++tap)
        taps_[tap * width_ + place + i] = stored[(channel + i) * spec.taps + tap];
    }
  });
}

int DeltaHead::projections_size(const model::DeltaNet& spec) {
  return spec.channels() + spec.output_size() + 2 * spec.value_heads;
}

std::size_t DeltaHead::state_floats(const model::DeltaNet& spec) {
  return (spec.taps - 1) * head_width(spec) + padded(spec.key_size) * padded(spec.value_size);
}

std::size_t DeltaHead::scratch_floats(const model::DeltaNet& spec) {
  return (spec.taps - 1 + 2 * kMaxTokens) * head_width(spec) + kMaxTokens * padded(spec.value_size);
}

void DeltaHead::run(const float* from, float* to, std::span<const Token> tokens, float* scratch) const {
  if (from == nullptr) from = std::fill_n(to, state_floats(spec_), 0.0F) - state_floats(spec_);
  const int count = static_cast<int>(tokens.size()), history = (spec_.taps - 1) * width_;
  float* window = scratch;  // The convolution's earlier inputs, and then these tokens'.
  float* inputs = window + history + kMaxTokens * width_;
  float* recalled = inputs + kMaxTokens * width_;
  std::copy_n(from, history, window);
  std::array<float, kMaxTokens> decays{}, strengths{};
  for (int t = 0; t < count; ++t) {
    const float* row = tokens[t].projections;
    for_each_part([&](int channel, int place, int size) {
      float* part = window + history + t * width_ + place;
      std::fill(std::copy_n(row + channel, size, part), part + padded(size), 0.0F);
    });
    float* input = inputs + t * width_;
    kernels_.convolve(window + t * width_, taps_.data(), spec_.taps, width_, input);
    for (const int at : {0, key_size_})
      kernels_.rms_norm(input + at, &scales_[at], key_size_, 1, kUnitEpsilon, input + at);
    const float* gates = row + spec_.channels() + spec_.output_size();
    strengths[t] = gates[head_];
    decays[t] = gates[spec_.value_heads + head_] + decay_bias_;
  }
  std::copy_n(window + count * width_, history, to);
  kernels_.delta_gates(decays.data(), strengths.data(), kMaxTokens, decay_rate_);
  kernels_.delta_rule({from + history, to + history, key_size_, value_size_, count, inputs, decays.data(),
                       strengths.data(), recalled});
  for (int t = 0; t < count; ++t) {
    if (tokens[t].outputs != nullptr) write_output(tokens[t], recalled + t * value_size_, window);
  }
}

void DeltaHead::write_output(const Token& token, float* recalled, float* scratch) const {
  const int size = spec_.value_size;
  kernels_.rms_norm(recalled, norm_, value_size_, size, norm_epsilon_, recalled);
  std::copy_n(token.projections + spec_.channels() + head_ * size, size, scratch);
  kernels_.gate[static_cast<int>(model::Activation::silu)](scratch, recalled, value_size_);
  std::copy_n(scratch, size, token.outputs + head_ * size);
}

}  // namespace octavo::cpu
