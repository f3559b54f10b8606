#pragma once

#include <algorithm>
#include <bit>

namespace octavo::openvino {

// For tiers that each cost a whole model: the smallest of 1, 2, 4, 8... that holds so many pages.
inline int coarse_tier_for(int pages) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::max(pages, 1))));
}

// The smallest of 1, 2, 3, 4, 6, 8, 12, 16...
inline int tier_for(int pages) {
  const int power = coarse_tier_for(pages);
  return power >= 4 && pages <= power / 4 * 3 ? power / 4 * 3 : power;
}

}  // namespace octavo::openvino
