#pragma once

#include <array>

namespace octavo::draft {

// What a decoding step of some rows takes, in steps of one row: nearly flat while memory is the limit, and
// then rising. It learns only from the ratio of neighbouring steps, since a machine's speed drifts.
class StepCosts {
 public:
  double of(int rows) const;
  double unit_ms() const { return unit_ms_; }       // 0 until a step has been seen
  int steps_alike() const { return steps_alike_; }  // in a row, lately

  void observe(int rows, double ms);

 private:
  static constexpr int kPieces = 6;  // straight, from 1 row to 2, from 2 to 4, and so on; the last has no end
  static int rows_within(int piece, int rows);

  std::array<double, kPieces> slopes_{0.1, 0.1, 0.1, 0.1, 0.1, 0.1};
  std::array<int, kPieces> lessons_{};
  int last_rows_ = 0;
  int steps_alike_ = 0;
  double last_ms_ = 0;
  double unit_ms_ = 0;
};

}  // namespace octavo::draft
