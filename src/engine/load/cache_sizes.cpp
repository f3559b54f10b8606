#include "engine/load/cache_sizes.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os/memory.h"
#include "base/os/system.h"

namespace octavo::engine {
namespace {

constexpr std::uint64_t kMaxCacheTokens = 1U << 24U;  // bounds the bookkeeping for a tiny model
constexpr std::uint64_t kPagesPerWindowPage = 4;
constexpr std::uint64_t kLeastStepPages = 4;

}  // namespace

std::uint64_t cache_budget(const Settings& settings, std::uint64_t weight_bytes) {
  const std::uint64_t memory = base::usable_memory();
  return settings.cache_memory.value_or((memory - std::min(memory, weight_bytes)) / 2);
}

CacheSizes::CacheSizes(const backend::Layout& layout, const Settings& settings, int context) {
  const std::uint64_t budget = cache_budget(settings, layout.weight_bytes);
  const std::uint64_t page_tokens = layout.page_tokens;
  if (budget < layout.page_bytes()) {
    fail(ErrorKind::invalid_argument, "cache_memory is {}, but one page of {} tokens takes {}; raise it",
         base::format_bytes(budget), page_tokens, base::format_bytes(layout.page_bytes()));
  }
  const std::uint64_t most = kMaxCacheTokens / page_tokens;
  const std::uint64_t whole = std::min(budget / layout.page_bytes(), most);
  pages = window_pages = static_cast<int>(whole);
  bytes = whole * layout.page_bytes();
  const backend::LayerGroup& sliding = layout.groups.back();
  if (sliding.window == 0 || whole == most) return;

  // The sliding group gets a quarter as many pages. But it holds a whole context if the budget allows, so
  // that one sequence alone never loses any, and in any case two windows with a step's rows.
  window = sliding.window;
  const std::uint64_t rest = layout.page_bytes() - sliding.page_bytes;
  const std::uint64_t whole_context = (context + page_tokens - 1) / page_tokens;
  const std::uint64_t two_steps = 2 * (window / page_tokens + 3 + kLeastStepPages);
  if (whole < two_steps) return;
  const std::uint64_t parts = std::max({budget / (sliding.page_bytes + kPagesPerWindowPage * rest), two_steps,
                                        whole_context <= whole ? whole_context : 0});
  const std::uint64_t all =
      rest > 0 ? (budget - parts * sliding.page_bytes) / rest : parts * kPagesPerWindowPage;
  window_pages = static_cast<int>(parts);
  pages = static_cast<int>(std::min({all, parts * kPagesPerWindowPage, most}));
  bytes = pages * rest + parts * sliding.page_bytes;
}

}  // namespace octavo::engine
