#pragma once

#include <cstdint>

namespace octavo::cache {

using PageId = std::int32_t;

inline constexpr PageId kNoPage = -1;

using StateId = std::int32_t;  // The state of all of a model's recurrent layers.
inline constexpr StateId kNoState = -1;

// A slot holds one token's KV. Here slots are numbered over the whole pool: page * page_tokens + row.
struct SlotCopy {
  std::int64_t from = 0;
  std::int64_t to = 0;
};

inline constexpr int kNoAdapter = -1;

}  // namespace octavo::cache
