#include "draft/step_costs.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/math.h"

namespace octavo::draft {
namespace {

constexpr double kFirstSlope = 0.06;
constexpr double kMinSlope = 0.003;
constexpr double kMaxSlope = 1;  // A row never costs more than a step of its own.

// Standard deviations. A piece without samples is expected to be about as steep as the one before it.
constexpr double kFirstSlopeError = 0.1;
constexpr double kSlopeChange = 0.04;  // From one piece to the next.
constexpr double kSlopeDrift = 0.002;  // From one step to the next, as the contexts change.
constexpr double kTimingNoise = 0.08;

// In standard deviations. It limits the effect of a step that the system interrupted.
constexpr double kMaxSurprise = 2;
constexpr double kTimeLearningRate = 0.2;
constexpr int kMaxCountedSteps = 1000;

}  // namespace

StepCosts::StepCosts() {
  slopes_.fill(kFirstSlope);
  for (int i = 0; i < kPieces; ++i) {
    for (int j = 0; j < kPieces; ++j)
      covariance_[i][j] = kFirstSlopeError * kFirstSlopeError + kSlopeChange * kSlopeChange * std::min(i, j);
  }
}

int StepCosts::rows_within(int piece, int rows) {
  const int end = piece + 1 < kPieces ? std::min(rows, kStarts[piece + 1]) : rows;
  return std::max(end - kStarts[piece], 0);
}

double StepCosts::of(int rows) const {
  double cost = 1;
  for (int piece = 0; piece < kPieces; ++piece) cost += slopes_[piece] * rows_within(piece, rows);
  return cost;
}

// What is measured is the logarithm of the ratio.
void StepCosts::fit(int earlier_rows, int rows, double time_ratio) {
  const double earlier_cost = of(earlier_rows), cost = of(rows);
  std::array<double, kPieces> gradient{}, spread{};
  for (int i = 0; i < kPieces; ++i) {
    gradient[i] = rows_within(i, rows) / cost - rows_within(i, earlier_rows) / earlier_cost;
    covariance_[i][i] += kSlopeDrift * kSlopeDrift;
  }
  const auto along_gradient = [&](const std::array<double, kPieces>& vector) {
    return std::inner_product(vector.begin(), vector.end(), gradient.begin(), 0.0);
  };
  std::ranges::transform(covariance_, spread.begin(), along_gradient);
  const double variance = along_gradient(spread) + kTimingNoise * kTimingNoise;
  const double limit = kMaxSurprise * std::sqrt(variance);
  const double error = std::clamp(base::math::log(time_ratio * earlier_cost / cost), -limit, limit);
  for (int i = 0; i < kPieces; ++i) {
    slopes_[i] = std::clamp(slopes_[i] + spread[i] * error / variance, kMinSlope, kMaxSlope);
    for (int j = 0; j < kPieces; ++j) covariance_[i][j] -= spread[i] * spread[j] / variance;
  }
}

void StepCosts::observe(int rows, double ms) {
  const bool is_first = last_rows_ == 0;
  if (!is_first && rows != last_rows_ && std::min(ms, last_ms_) > 0) fit(last_rows_, rows, ms / last_ms_);
  one_row_ms_ += (ms / of(rows) - one_row_ms_) * (is_first ? 1 : kTimeLearningRate);
  steps_of_same_size_ = rows == last_rows_ ? std::min(steps_of_same_size_ + 1, kMaxCountedSteps) : 1;
  last_rows_ = rows;
  last_ms_ = ms;
}

}  // namespace octavo::draft
