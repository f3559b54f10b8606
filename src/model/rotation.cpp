#include "model/rotation.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "base/math.h"

namespace octavo::model {

std::vector<float> rotation_matrix(int size) {
  const auto count = static_cast<unsigned>(size);
  std::vector<float> matrix;
  for (unsigned row = 0; row < count; ++row) {
    for (unsigned column = 0; column < count; ++column) {
      const auto [cos, sin] = base::math::cos_sin(2 * std::numbers::pi * (row * column % count) / count);
      const double sign = std::popcount(row & column) % 2 == 0 ? 1 : -1;
      const double entry = std::has_single_bit(count) ? sign : cos + sin;
      matrix.push_back(static_cast<float>(entry / std::sqrt(size)));
    }
  }
  return matrix;
}

}  // namespace octavo::model
