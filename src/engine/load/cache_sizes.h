#pragma once

#include "backend/backend.h"
#include "engine/load/settings.h"

namespace octavo::engine {

// The bytes that the KV cache may take: `cache_memory`, or else half of the memory that the weights leave.
// A step's logits and activations are not counted in it.
std::uint64_t cache_budget(const Settings& settings, std::uint64_t weight_bytes);

// How many pages the budget buys.
struct CacheSizes {
  CacheSizes(const backend::Layout& layout, const Settings& settings, int context);

  int pages = 0;
  int window = 0;        // In tokens, if sliding-window KV can be evicted.
  int window_pages = 0;  // The most pages that may have their sliding-window KV in memory at once.
  std::uint64_t bytes = 0;
};

}  // namespace octavo::engine
