#pragma once

#include <cstdint>

namespace octavo::cache {

using PageId = std::int32_t;

// Slots counted over a whole pool: page * page_tokens + row.
struct SlotCopy {
  std::int64_t from = 0;
  std::int64_t to = 0;
};

}  // namespace octavo::cache
