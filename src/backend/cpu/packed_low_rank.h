#pragma once

#include <vector>

#include "backend/cpu/kernels/kernels.h"
#include "model/adapter.h"

namespace octavo::cpu {

// A matrix with one short side, in the layout of Kernels::add_strips. Panels would be half padding.
class ThinMatrix {
 public:
  // `weights` are [rows, columns]. They are padded with zeros to [outputs, inputs].
  ThinMatrix(std::span<const float> weights, int columns, int outputs, int inputs, bool keeps_float32);

  int outputs() const { return outputs_; }

  // Adds `count` outputs from `first` on. Both are multiples of kStripRows.
  void add_product(const Kernels& kernels, const float* in, int first, int count, float* out) const;

 private:
  int outputs_, inputs_;
  std::vector<float> floats_;  // One of these two is empty.
  std::vector<std::uint8_t> bytes_;
  std::vector<float> scales_;  // By strip.
};

struct PackedLowRank {
  ThinMatrix down, up;
};

}  // namespace octavo::cpu
