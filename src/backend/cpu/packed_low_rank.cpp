#include "backend/cpu/packed_low_rank.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace octavo::cpu {

ThinMatrix::ThinMatrix(std::span<const float> weights, int columns, int outputs, int inputs,
                       bool keeps_float32)
    : outputs_(outputs),
      inputs_(inputs),
      floats_(static_cast<std::size_t>(outputs) * inputs),
      scales_(outputs / kStripRows, 1) {
  for (std::size_t at = 0; at < weights.size(); ++at) {
    const std::size_t row = at / columns, column = at % columns;
    floats_[(row / kStripRows * inputs + column) * kStripRows + row % kStripRows] = weights[at];
  }
  if (keeps_float32) return;
  const std::vector<float> floats = std::exchange(floats_, {});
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

void ThinMatrix::add_product(const Kernels& kernels, const float* in, int first, int count,
                             float* out) const {
  const std::size_t start = static_cast<std::size_t>(first) * inputs_;
  const void* strips = bytes_.empty() ? static_cast<const void*>(&floats_[start]) : &bytes_[start];
  kernels.add_strips[bytes_.empty() ? 0 : 1](in, inputs_, strips, count / kStripRows,
                                             &scales_[first / kStripRows], out);
}

}  // namespace octavo::cpu
