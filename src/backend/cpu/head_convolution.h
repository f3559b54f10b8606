#pragma once

#include <algorithm>

#include "backend/cpu/recurrent_head.h"

namespace octavo::cpu {

// The causal convolution of one head's channels. They lie in a few parts of the layer's channels, and here
// side by side, each padded with zeros. Its state is the inputs of the last taps - 1 tokens.
class HeadConvolution {
 public:
  struct Part {
    int first_channel, size;
  };

  HeadConvolution(std::vector<Part> parts, int taps, bool applies_silu, int layer, const Vectors& weights,
                  const Kernels& kernels);

  int width() const { return width_; }
  int state_floats() const { return (taps_ - 1) * width_; }
  int scratch_floats() const { return state_floats() + RecurrentHead::kMaxTokens * width_; }

  // Copies this head's channels out of those of the layer.
  void gather(const float* channels, float* out) const;

  // `write_input(token, place)` gives each token's input. `out` is [tokens, width].
  template <class WriteInput>
  void run(const float* from, float* to, int tokens, const WriteInput& write_input, float* scratch,
           float* out) const {
    std::copy_n(from, state_floats(), scratch);
    for (int token = 0; token < tokens; ++token) {
      write_input(token, scratch + state_floats() + token * width_);
      kernels_.convolve(scratch + token * width_, weights_.data(), taps_, width_, applies_silu_,
                        out + token * width_);
    }
    std::copy_n(scratch + tokens * width_, state_floats(), to);
  }

 private:
  const Kernels& kernels_;
  std::vector<Part> parts_;
  int taps_;
  bool applies_silu_;
  int width_ = 0;
  std::vector<float> weights_;  // [taps + 1, width], with the biases last.
};

}  // namespace octavo::cpu
