#pragma once

#include "backend/calibration/panels.h"
#include "backend/cpu/activations.h"

namespace octavo::calibration {

// The sum of x * x^T over the rows x of one input, which says how an error in the weights reaches the output.
// Only square blocks on the diagonal are kept: the whole matrix would take minutes to use, and gain little.
class InputMoments {
 public:
  static constexpr int kRowsAtOnce = 64;  // The rows that are added must come to a multiple of this.

  // Both are multiples of 32. The last block may be smaller.
  InputMoments(int columns, int block_size);

  void add(const cpu::Activations& rows, const cpu::Kernels& kernels, base::ThreadPool& pool);

  int block_size() const { return block_size_; }
  std::vector<SquareMatrix>& blocks() { return blocks_; }

 private:
  void limit_lengths();
  void add_waiting_rows(int block, const cpu::Kernels& kernels);

  int columns_, block_size_;
  int waiting_ = 0;
  std::vector<float> rows_;  // [kRowsAtOnce, columns]
  std::vector<SquareMatrix> blocks_;
};

}  // namespace octavo::calibration
