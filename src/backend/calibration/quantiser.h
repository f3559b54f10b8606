#pragma once

#include "backend/calibration/error_feedback.h"
#include "backend/calibration/input_moments.h"

namespace octavo::calibration {

// Quantises the matrices that read one input. `kernels` and `pool` must outlive it.
class Quantiser {
 public:
  // The blocks of `moments` are multiples of `rotation_size`.
  Quantiser(std::span<const model::Matrix> readers, InputMoments moments, int rotation_size,
            const cpu::Kernels& kernels, base::ThreadPool& pool);

  std::span<const float> input_scales() const { return input_scales_; }  // Of the matrices' Rotation.

  // Writes the rows of a matrix with the type, which is Q4_0 or Q8_0, and the group of `target`.
  void quantise(const model::Matrix& source, const model::Matrix& target, std::byte* out) const;

 private:
  void choose_input_scales(std::span<const model::Matrix> readers, std::span<const float> input_squares);
  SquareMatrix transform(SquareMatrix moments, int first_column) const;
  std::vector<float> read_panel(const model::Matrix& source, int first_row) const;

  const cpu::Kernels& kernels_;
  base::ThreadPool& pool_;
  int rotation_size_, block_size_;
  std::vector<float> rotation_, input_scales_;
  std::vector<ErrorFeedback> feedback_;  // By block.
};

}  // namespace octavo::calibration
