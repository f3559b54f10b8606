#pragma once

#include <array>

namespace octavo::draft {

// Learns how the time of a decoding step grows with its rows: hardly at all while memory bandwidth is the
// limit, and then faster. The model is piecewise linear, and a Kalman filter estimates its slopes. A
// machine's speed drifts, so it learns only from the ratio of two consecutive steps.
class StepCosts {
 public:
  StepCosts();

  // The time of a step with that many rows, relative to a step with one.
  double of(int rows) const;

  double one_row_ms() const { return one_row_ms_; }               // 0 until a step has been observed.
  int steps_of_same_size() const { return steps_of_same_size_; }  // How many in a row, up to the latest.

  void observe(int rows, double ms);

 private:
  // The rows at which the pieces start. The last piece has no end.
  static constexpr std::array kStarts{1, 2, 3, 4, 6, 8, 12, 16, 24, 32};
  static constexpr int kPieces = kStarts.size();

  static int rows_within(int piece, int rows);
  void fit(int earlier_rows, int rows, double time_ratio);

  std::array<double, kPieces> slopes_{};
  std::array<std::array<double, kPieces>, kPieces> covariance_{};
  int last_rows_ = 0;
  int steps_of_same_size_ = 0;
  double last_ms_ = 0;
  double one_row_ms_ = 0;
};

}  // namespace octavo::draft
