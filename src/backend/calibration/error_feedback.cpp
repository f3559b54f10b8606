#include "backend/calibration/error_feedback.h"

#include <algorithm>
#include <array>

namespace octavo::calibration {

// Factors the moments as U * D * U^T, where U is upper triangular with ones on its diagonal, from the last
// column to the first. U[i, j] is then the share of column i's error that column j takes.
ErrorFeedback::ErrorFeedback(SquareMatrix moments) {
  constexpr double kLeastPivot = 1e-5;  // Of a column's own moment. Below that, rounding errors decide.
  const int size = moments.size;
  std::vector<double> transposed(moments.values.size());  // Its row j becomes column j of U.
  for (int j = 0; j < size; ++j) {
    for (int i = 0; i <= j; ++i) transposed[j * size + i] = moments.at(i, j);
  }
  for (int j = size - 1; j >= 0; --j) {
    double* shares = &transposed[j * size];
    const double pivot = shares[j];
    const bool is_sound = pivot > kLeastPivot * moments.at(j, j);
    for (int i = 0; i < j; ++i) shares[i] = is_sound ? shares[i] / pivot : 0;
    for (int k = 0; k < j; ++k) {
      const double factor = shares[k] * pivot;
      for (int i = 0; i <= k; ++i) transposed[k * size + i] -= factor * shares[i];
    }
  }
  for (int first = 0; first < size; first += kLanes) {
    std::vector<float>&before = from_before_.emplace_back(), &among = from_among_.emplace_back();
    for (int j = first; j < first + kLanes; ++j) {
      for (int i = 0; i < first + kLanes; ++i)
        (i < first ? before : among).push_back(static_cast<float>(transposed[j * size + i]));
    }
  }
}

void ErrorFeedback::round(const cpu::Kernels& kernels, const float* scales, float* panel) const {
  const int size = static_cast<int>(from_before_.size()) * kLanes;
  std::vector<float> errors(size * kLanes);
  std::array<float, kLanes * kLanes> taken{};
  for (int first = 0; first < size; first += kLanes) {
    if (first > 0)
      combine_columns(kernels, errors.data(), first, from_before_[first / kLanes].data(), kLanes,
                      taken.data());
    for (int j = 0; j < kLanes; ++j) {
      std::array<float, kLanes> sum{};
      std::copy_n(&taken[j * kLanes], kLanes, sum.begin());
      for (int i = 0; i < j; ++i) {
        const float share = from_among_[first / kLanes][j * kLanes + i];
        for (int lane = 0; lane < kLanes; ++lane) sum[lane] += share * errors[(first + i) * kLanes + lane];
      }
      float* weights = panel + (first + j) * kLanes;
      const float* scale = scales + (first + j) * kLanes;
      for (int lane = 0; lane < kLanes; ++lane) {
        const float level = nearest_level((weights[lane] + sum[lane]) / scale[lane], -8, 7);
        errors[(first + j) * kLanes + lane] = weights[lane] - level * scale[lane];
        weights[lane] = level;
      }
    }
  }
}

}  // namespace octavo::calibration
