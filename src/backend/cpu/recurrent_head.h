#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backend/cpu/packed_matrix.h"
#include "backend/cpu/vectors.h"

namespace octavo::cpu {

// A part of a recurrent layer that shares no state with its other parts, so that threads can run them apart.
class RecurrentHead {
 public:
  // The most tokens of one call of `run`.
  static constexpr int kMaxTokens = 32;

  struct Token {
    const float* projections;  // Its whole row of the layer's projections.
    float* outputs;            // Its row of all heads' results, or null if only the state is wanted.
  };

  virtual ~RecurrentHead() = default;

  virtual std::size_t state_floats() const = 0;
  virtual std::size_t scratch_floats() const = 0;

  // Takes the state `from` through consecutive tokens. `to` may be `from`.
  virtual void run(const float* from, float* to, std::span<const Token> tokens, float* scratch) const = 0;
};

struct RecurrentMixer {
  std::vector<model::Projection> projections;  // In their order within a row.
  std::vector<std::unique_ptr<const RecurrentHead>> heads;
  int norm_group_size = 0;  // If not 0, each such part of the heads' results is then normalised.
};

// The arguments must outlive the result. A layer that is not recurrent gets no heads.
RecurrentMixer make_recurrent_mixer(const model::ModelSpec& spec, int layer, const Vectors& weights,
                                    const Kernels& kernels);

}  // namespace octavo::cpu
