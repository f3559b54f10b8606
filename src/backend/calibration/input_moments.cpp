#include "backend/calibration/input_moments.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace octavo::calibration {

InputMoments::InputMoments(int columns, int block_size)
    : columns_(columns), block_size_(block_size), rows_(static_cast<std::size_t>(kRowsAtOnce) * columns) {
  for (int first = 0; first < columns; first += block_size)
    blocks_.emplace_back(std::min(block_size, columns - first));
}

void InputMoments::add(const cpu::Activations& rows, const cpu::Kernels& kernels, base::ThreadPool& pool) {
  for (int row = 0; row < rows.rows(); ++row) {
    rows.read_row(row, &rows_[waiting_ * columns_]);
    if (++waiting_ < kRowsAtOnce) continue;
    waiting_ = 0;
    limit_lengths();
    pool.run(static_cast<int>(blocks_.size()), [&](int block, int) { add_waiting_rows(block, kernels); });
  }
}

// In some layers a sequence's first token is thousands of times longer than the others, and would drown them.
// So no row stays longer than twice the median.
void InputMoments::limit_lengths() {
  std::array<float, kRowsAtOnce> lengths{};
  for (int row = 0; row < kRowsAtOnce; ++row) {
    const float* values = &rows_[row * columns_];
    const float squares = std::inner_product(values, values + columns_, values, 0.0F);
    lengths[row] = std::isnan(squares) ? INFINITY : std::sqrt(squares);
  }
  std::array<float, kRowsAtOnce> sorted = lengths;
  std::ranges::sort(sorted);
  const float limit = 2 * sorted[kRowsAtOnce / 2];
  for (int row = 0; row < kRowsAtOnce; ++row) {
    if (lengths[row] <= limit) continue;
    for (float& value : std::span(&rows_[row * columns_], columns_)) value *= limit / lengths[row];
  }
}

void InputMoments::add_waiting_rows(int block, const cpu::Kernels& kernels) {
  SquareMatrix& sums = blocks_[block];
  const float* rows = &rows_[block * block_size_];
  std::vector<float> transposed(sums.size * kRowsAtOnce), panel(kRowsAtOnce * kLanes),
      products(sums.size * kLanes);
  for (int column = 0; column < sums.size; ++column) {
    for (int row = 0; row < kRowsAtOnce; ++row)
      transposed[column * kRowsAtOnce + row] = rows[row * columns_ + column];
  }
  for (int first = 0; first < sums.size; first += kLanes) {
    for (int row = 0; row < kRowsAtOnce; ++row)
      std::copy_n(rows + row * columns_ + first, kLanes, &panel[row * kLanes]);
    combine_columns(kernels, panel.data(), kRowsAtOnce, transposed.data(), sums.size, products.data());
    std::ranges::transform(products, std::span(&sums.at(first, 0), products.size()), &sums.at(first, 0),
                           std::plus());
  }
}

}  // namespace octavo::calibration
