#pragma once

#include "backend/backend.h"
#include "engine/load/settings.h"

namespace octavo::engine {

// The cache's memory, as set or else by default, beside weights of that size.
std::uint64_t cache_budget(const Settings& settings, std::uint64_t weight_bytes);

// How the budget is spent.
struct CacheSizes {
  CacheSizes(const backend::Layout& layout, const Settings& settings, int context);

  int pages = 0;
  int window = 0;        // in tokens, of the group that can be evicted
  int window_pages = 0;  // that may have their part in that group at once
  std::uint64_t bytes = 0;
};

}  // namespace octavo::engine
