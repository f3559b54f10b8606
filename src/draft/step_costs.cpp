#include "draft/step_costs.h"

#include <algorithm>

namespace octavo::draft {
namespace {

constexpr double kMaxRelativeError = 0.3;  // Limits the effect of a step that the system interrupted.
constexpr double kMinLearningRate = 0.08;
constexpr double kMinSlope = 0.02;
constexpr double kMaxSlope = 1;  // A row never costs more than a step of its own.
constexpr double kTimeLearningRate = 0.2;
constexpr int kMaxCountedSteps = 1000;

}  // namespace

int StepCosts::rows_within(int piece, int rows) {
  const int first = 1 << piece;
  return std::clamp(rows - first, 0, piece + 1 < kPieces ? first : rows);
}

double StepCosts::of(int rows) const {
  double cost = 1;
  for (int piece = 0; piece < kPieces; ++piece) cost += slopes_[piece] * rows_within(piece, rows);
  return cost;
}

// The pieces between the two sizes share the error. A piece without samples is as steep as the one before it.
void StepCosts::fit(int fewer_rows, int more_rows, double time_ratio) {
  const double max_error = kMaxRelativeError * of(more_rows);
  const double error = std::clamp(time_ratio * of(fewer_rows) - of(more_rows), -max_error, max_error);
  for (int piece = 0; piece < kPieces; ++piece) {
    const int between = rows_within(piece, more_rows) - rows_within(piece, fewer_rows);
    if (between > 0) {
      ++samples_[piece];
      const double learning_rate =
          std::min(std::max(1.0 / (samples_[piece] + 1), kMinLearningRate) * between / (1 << piece), 1.0);
      slopes_[piece] =
          std::clamp(slopes_[piece] + learning_rate * error / (more_rows - fewer_rows), kMinSlope, kMaxSlope);
    } else if (piece > 0 && samples_[piece] == 0) {
      slopes_[piece] = std::max(slopes_[piece], slopes_[piece - 1]);
    }
  }
}

void StepCosts::observe(int rows, double ms) {
  const bool is_first = last_rows_ == 0;
  if (!is_first && rows > last_rows_) fit(last_rows_, rows, ms / last_ms_);
  if (rows < last_rows_) fit(rows, last_rows_, last_ms_ / ms);
  one_row_ms_ += (ms / of(rows) - one_row_ms_) * (is_first ? 1 : kTimeLearningRate);
  steps_of_same_size_ = rows == last_rows_ ? std::min(steps_of_same_size_ + 1, kMaxCountedSteps) : 1;
  last_rows_ = rows;
  last_ms_ = ms;
}

}  // namespace octavo::draft
