#pragma once

#include "backend/calibration/panels.h"

namespace octavo::calibration {

// Clamps and rounds to the nearest integer, in a form that the compiler vectorises.
inline float nearest_level(float value, float least, float most) {
  constexpr float kRounder = 0x1.8p23F;
  return std::min(most, std::max(least, value)) + kRounder - kRounder;
}

// Rounds one block of columns to 4 bits, one column at a time. Each column first takes up the errors of those
// before it, as far as its inputs go together with theirs. This is GPTQ, in the form that is called LDLQ.
class ErrorFeedback {
 public:
  ErrorFeedback() = default;
  explicit ErrorFeedback(SquareMatrix moments);

  // Replaces a panel of weights with their levels. `scales` has one scale for each weight.
  void round(const cpu::Kernels& kernels, const float* scales, float* panel) const;

 private:
  // How much of each earlier column's error a column takes. For each 32 columns there is a matrix
  // for all the columns before them, [32, their number], and one for the columns among them, [32, 32].
  std::vector<std::vector<float>> from_before_, from_among_;
};

}  // namespace octavo::calibration
