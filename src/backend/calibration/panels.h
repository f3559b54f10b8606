#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "backend/cpu/kernels/kernels.h"

// Arithmetic on panels of floats. A panel is [columns, kLanes]: 32 rows of a matrix, with one row in each
// lane.
namespace octavo::calibration {

inline constexpr int kLanes = cpu::kPanelRows;

// out[i] is the sum over j of factors[i, j] * panel[j], for `count` values of i. `columns` is a multiple
// of 32.
inline void combine_columns(const cpu::Kernels& kernels, const float* panel, int columns,
                            const float* factors, int count, float* out) {
  kernels.multiply[static_cast<int>(cpu::Format::f32)]({reinterpret_cast<const std::byte*>(panel),
                                                        columns / cpu::kBlockColumns, count, nullptr, factors,
                                                        out});
}

// Multiplies each block of `size` columns by `matrix`, which is [size, size].
inline void rotate_columns(const cpu::Kernels& kernels, std::span<const float> matrix, int size,
                           std::span<float> panel) {
  std::vector<float> block(size * kLanes);
  for (; !panel.empty(); panel = panel.subspan(block.size())) {
    std::copy_n(panel.begin(), block.size(), block.begin());
    combine_columns(kernels, block.data(), size, matrix.data(), size, panel.data());
  }
}

// A symmetric matrix, as its panels one after another.
struct SquareMatrix {
  explicit SquareMatrix(int size) : size(size), values(static_cast<std::size_t>(size) * size) {}

  float& at(int row, int column) { return values[(row / kLanes * size + column) * kLanes + row % kLanes]; }

  int size;
  std::vector<float> values;
};

}  // namespace octavo::calibration
