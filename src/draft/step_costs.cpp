#include "draft/step_costs.h"

#include <algorithm>

namespace octavo::draft {

int StepCosts::rows_within(int piece, int rows) {
  const int first = 1 << piece;
  return std::clamp(rows - first, 0, piece + 1 < kPieces ? first : rows);
}

double StepCosts::of(int rows) const {
  double cost = 1;
  for (int piece = 0; piece < kPieces; ++piece) cost += slopes_[piece] * rows_within(piece, rows);
  return cost;
}

void StepCosts::observe(int rows, double ms) {
  if (last_rows_ > 0 && rows != last_rows_) {
    const int fewer = std::min(rows, last_rows_);
    const int more = std::max(rows, last_rows_);
    const double ratio = rows > last_rows_ ? ms / last_ms_ : last_ms_ / ms;
    // The pieces between the two sizes share the error. A step that was interrupted may not count for much.
    const double error = std::clamp(ratio * of(fewer) - of(more), -0.3 * of(more), 0.3 * of(more));
    for (int piece = 0; piece < kPieces; ++piece) {
      const int between = rows_within(piece, more) - rows_within(piece, fewer);
      if (between > 0) {
        const double pace = std::max(1.0 / (++lessons_[piece] + 1), 0.08) * between / (1 << piece);
        slopes_[piece] = std::clamp(slopes_[piece] + std::min(pace, 1.0) * error / (more - fewer), 0.02, 1.0);
      } else if (piece > 0 && lessons_[piece] == 0) {
        slopes_[piece] = std::max(slopes_[piece], slopes_[piece - 1]);
      }
    }
  }
  unit_ms_ += (ms / of(rows) - unit_ms_) * (last_rows_ > 0 ? 0.2 : 1);
  steps_alike_ = rows == last_rows_ ? std::min(steps_alike_ + 1, 1000) : 1;
  last_rows_ = rows;
  last_ms_ = ms;
}

}  // namespace octavo::draft
