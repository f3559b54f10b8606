#pragma once

#include "backend/backend.h"
#include "engine/load/settings.h"

namespace octavo::engine {

// The bytes that the KV cache may take: `cache_memory`, or else half of the memory that the weights leave.
// A step's logits and activations are not counted in it.
std::uint64_t cache_budget(const Settings& settings, std::uint64_t weight_bytes);

// How many pages and recurrent states the budget buys.
struct CacheSizes {
  CacheSizes(const backend::Layout& layout, const Settings& settings, int context);

  int pages = 0;
  int window = 0;        // In tokens, if sliding-window KV can be evicted.
  int window_pages = 0;  // The most pages that may have their sliding-window KV in memory at once.
  int states = 0;        // Of the recurrent layers: those of sequences, and snapshots.
  std::uint64_t bytes = 0;

 private:
  void buy_pages(const backend::Layout& layout, std::uint64_t budget, int context);
};

}  // namespace octavo::engine
