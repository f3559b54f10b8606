#include "engine/load/cache_sizes.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os/memory.h"
#include "base/os/system.h"
#include "cache/state_pool.h"
#include "cache/window_pages.h"

namespace octavo::engine {
namespace {

constexpr std::uint64_t kMaxCacheTokens = 1U << 24U;  // Bounds the bookkeeping for a tiny model.
constexpr std::uint64_t kPagesPerWindowPage = 4;
constexpr std::uint64_t kMemoryPerLeastBudget = 16;  // Weights that run from the disk leave no memory over.
constexpr std::uint64_t kMinStepPages = 4;
constexpr std::uint64_t kBudgetPerStateShare = 2;  // Recurrent states get half of the budget.
constexpr std::uint64_t kMaxStates = 4096;

}  // namespace

std::uint64_t cache_budget(const Settings& settings, std::uint64_t weight_bytes) {
  const std::uint64_t memory = base::usable_memory();
  return settings.cache_memory.value_or(
      std::max((memory - std::min(memory, weight_bytes)) / 2, memory / kMemoryPerLeastBudget));
}

CacheSizes::CacheSizes(const backend::Layout& layout, const Settings& settings, int context) {
  const std::uint64_t budget = cache_budget(settings, layout.weight_bytes);
  if (layout.state_bytes > 0) {
    const std::uint64_t least = cache::StatePool::kPerWriter;
    if (budget < least * layout.state_bytes + layout.page_bytes()) {
      fail(ErrorKind::invalid_argument,
           "cache_memory is {}, but one page and {} recurrent states take {}; raise it",
           base::format_bytes(budget), least,
           base::format_bytes(least * layout.state_bytes + layout.page_bytes()));
    }
    states =
        static_cast<int>(std::clamp(budget / kBudgetPerStateShare / layout.state_bytes, least, kMaxStates));
  }
  buy_pages(layout, budget - states * layout.state_bytes, context);
  bytes += states * layout.state_bytes;
}

void CacheSizes::buy_pages(const backend::Layout& layout, std::uint64_t budget, int context) {
  const std::uint64_t page_tokens = layout.page_tokens;
  if (budget < layout.page_bytes()) {
    fail(ErrorKind::invalid_argument, "cache_memory is {}, but one page of {} tokens takes {}; raise it",
         base::format_bytes(budget), page_tokens, base::format_bytes(layout.page_bytes()));
  }
  const std::uint64_t max_pages = kMaxCacheTokens / page_tokens;
  const std::uint64_t whole_pages = std::min(budget / layout.page_bytes(), max_pages);
  pages = window_pages = static_cast<int>(whole_pages);
  bytes = whole_pages * layout.page_bytes();
  const backend::LayerGroup& sliding = layout.groups.back();
  if (sliding.window == 0 || whole_pages == max_pages) return;

  // The sliding-window layers get a quarter as many pages as the others. But they get a whole context if the
  // budget allows, so that a lone sequence never loses any KV, and always enough for two sequences to step.
  window = sliding.window;
  const std::uint64_t full_layer_bytes = layout.page_bytes() - sliding.page_bytes;
  const std::uint64_t context_pages = (context + page_tokens - 1) / page_tokens;
  const std::uint64_t min_pages =
      2 * (window / page_tokens + cache::WindowPages::kSlackPages + kMinStepPages);
  if (whole_pages < min_pages) return;
  const std::uint64_t quarter = budget / (sliding.page_bytes + kPagesPerWindowPage * full_layer_bytes);
  const std::uint64_t with_window =
      std::max({quarter, min_pages, context_pages <= whole_pages ? context_pages : 0});
  std::uint64_t all = std::min(with_window * kPagesPerWindowPage, max_pages);
  if (full_layer_bytes > 0)
    all = std::min(all, (budget - with_window * sliding.page_bytes) / full_layer_bytes);
  window_pages = static_cast<int>(with_window);
  pages = static_cast<int>(all);
  bytes = all * full_layer_bytes + with_window * sliding.page_bytes;
}

}  // namespace octavo::engine
