#pragma once

#include <span>
#include <vector>

#include "backend/cpu/weights.h"

namespace octavo::cpu {

// One value head of a Gated DeltaNet layer. It convolves its own copy of its queries and keys, so the heads
// share nothing. Its state is the convolution's last inputs, and then the matrix as DeltaSteps lays it out.
class DeltaHead {
 public:
  // The most tokens of one call of `run`.
  static constexpr int kMaxTokens = 32;

  struct Token {
    const float* projections;  // Its whole row: q, k and v of all heads, their gates, strengths and decays.
    float* outputs;            // Its row of all heads' results, or null if only the state is wanted.
  };

  DeltaHead(const model::DeltaNet& spec, int head, int layer, const Weights& weights, const Kernels& kernels,
            float norm_epsilon);

  static int projections_size(const model::DeltaNet& spec);
  static std::size_t state_floats(const model::DeltaNet& spec);
  static std::size_t scratch_floats(const model::DeltaNet& spec);

  // Takes the state `from` through consecutive tokens. `to` may be `from`. A null `from` is the empty state.
  void run(const float* from, float* to, std::span<const Token> tokens, float* scratch) const;

 private:
  template <class Copy>
  void for_each_part(const Copy& copy) const;
  void write_output(const Token& token, float* recalled, float* scratch) const;

  const model::DeltaNet& spec_;
  const Kernels& kernels_;
  int head_;
  int key_size_, value_size_, width_;  // Padded. The width is that of a query, a key and a value together.
  float decay_rate_, decay_bias_, norm_epsilon_;
  const float* norm_;
  std::vector<float> taps_;    // [taps, width]
  std::vector<float> scales_;  // Of a unit query's elements, and then of a unit key's.
};

}  // namespace octavo::cpu
