#pragma once

#include <array>

namespace octavo::draft {

// Learns how the time of a decoding step grows with its rows: hardly at all while memory bandwidth is the
// limit, and then faster. The model is piecewise linear. A machine's speed drifts, so it learns only from the
// ratio of two consecutive steps.
class StepCosts {
 public:
  // The time of a step with that many rows, relative to a step with one.
  double of(int rows) const;

  double one_row_ms() const { return one_row_ms_; }               // 0 until a step has been observed.
  int steps_of_same_size() const { return steps_of_same_size_; }  // How many in a row, up to the latest.

  void observe(int rows, double ms);

 private:
  // The pieces run from 1 row to 2, from 2 to 4, and so on. The last one has no end.
  static constexpr int kPieces = 6;

  static int rows_within(int piece, int rows);
  void fit(int fewer_rows, int more_rows, double time_ratio);

  std::array<double, kPieces> slopes_{0.1, 0.1, 0.1, 0.1, 0.1, 0.1};
  std::array<int, kPieces> samples_{};
  int last_rows_ = 0;
  int steps_of_same_size_ = 0;
  double last_ms_ = 0;
  double one_row_ms_ = 0;
};

}  // namespace octavo::draft
