#pragma once

#include <algorithm>
#include <bit>

namespace octavo::openvino {

// The smallest of 1, 2, 4, 8... that holds `pages`. This ladder is for tiers that are costly to add.
inline int coarse_tier_for(int pages) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::max(pages, 1))));
}

// The smallest of 1, 2, 3, 4, 6, 8, 12, 16... that holds `pages`.
inline int tier_for(int pages) {
  const int power = coarse_tier_for(pages);
  return power >= 4 && pages <= power / 4 * 3 ? power / 4 * 3 : power;
}

}  // namespace octavo::openvino
