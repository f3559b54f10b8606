#include "backend/cpu/head_convolution.h"

namespace octavo::cpu {

HeadConvolution::HeadConvolution(std::vector<Part> parts, int taps, bool applies_silu, int layer,
                                 const Vectors& weights, const Kernels& kernels)
    : kernels_(kernels), parts_(std::move(parts)), taps_(taps), applies_silu_(applies_silu) {
  for (const Part& part : parts_) width_ += padded(part.size);
  weights_.resize((taps + 1) * width_);
  const float* stored = weights.norm({layer, model::Role::convolution});  // [channels, taps]
  int place = 0;
  for (const auto& [first_channel, size] : parts_) {
    for (int i = 0; i < size; ++i) {
      for (int tap = 0; tap < taps; ++tap)
        weights_[tap * width_ + place + i] = stored[(first_channel + i) * taps + tap];
    }
    place += padded(size);
  }
  gather(weights.norm({layer, model::Role::convolution_bias}), &weights_[taps * width_]);
}

void HeadConvolution::gather(const float* channels, float* out) const {
  for (const auto& [first_channel, size] : parts_)
    out = std::fill_n(std::copy_n(channels + first_channel, size, out), padded(size) - size, 0.0F);
}

}  // namespace octavo::cpu
