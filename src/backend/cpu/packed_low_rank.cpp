#include "backend/cpu/packed_low_rank.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace octavo::cpu {

ThinMatrix::ThinMatrix(std::span<const float> weights, int columns, int outputs, int inputs,
                       bool keeps_float32, std::pmr::memory_resource& memory)
    : outputs_(outputs),
      inputs_(inputs),
      scales_(outputs / kStripRows, 1.0F, &memory),
      floats_(&memory),
      bytes_(&memory) {
  std::vector<float> floats(static_cast<std::size_t>(outputs) * inputs);
  for (std::size_t at = 0; at < weights.size(); ++at) {
    const std::size_t row = at / columns, column = at % columns;
    floats[(row / kStripRows * inputs + column) * kStripRows + row % kStripRows] = weights[at];
  }
  if (keeps_float32) {
    floats_.assign(floats.begin(), floats.end());
    return;
  }
  const std::size_t strip_size = static_cast<std::size_t>(inputs) * kStripRows;
  bytes_.reserve(floats.size());
  for (std::size_t index = 0; index < scales_.size(); ++index) {
    const std::span strip = std::span(floats).subspan(index * strip_size, strip_size);
    float largest = 0;
    for (const float weight : strip) largest = std::max(largest, std::abs(weight));
    const float scale = scales_[index] =
        std::max(largest / (kStripZero - 1), std::numeric_limits<float>::min());
    for (const float weight : strip) bytes_.push_back(std::lround(weight / scale) + kStripZero);
  }
}

void ThinMatrix::add_strips(const Kernels& kernels, const float* in, int first_input, int inputs,
                            int first_strip, int strips, float* out) const {
  const std::size_t start = (static_cast<std::size_t>(first_strip) * inputs_ + first_input) * kStripRows;
  const void* weights = bytes_.empty() ? static_cast<const void*>(&floats_[start]) : &bytes_[start];
  kernels.add_strips[bytes_.empty() ? 0 : 1](in, inputs, weights, strips, &scales_[first_strip], out);
}

void ThinMatrix::add_product(const Kernels& kernels, const float* in, int first, int count,
                             float* out) const {
  add_strips(kernels, in, 0, inputs_, first / kStripRows, count / kStripRows, out);
}

void ThinMatrix::add_partial_product(const Kernels& kernels, const float* in, int first, int count,
                                     float* out) const {
  for (int strip = 0; strip < outputs_ / kStripRows; ++strip)
    add_strips(kernels, in, first, count, strip, 1, out + strip * kStripRows);
}

}  // namespace octavo::cpu
