#include "server/api/memory_plan.h"

#include <fmt/core.h>

#include "base/os/memory.h"
#include "base/os/system.h"
#include "options/reader.h"
#include "options/table.h"
#include "server/refusal.h"

namespace octavo::server::api {
namespace {

constexpr int kInsufficientStorage = 507;
constexpr int kUsualContext = 32768;  // A longer one gets its memory only if --context asks for it.
constexpr std::uint64_t kLeastCacheShare =
    8;  // A KV cache gets at least one part in this many of the budget.

}  // namespace

MemoryPlan::MemoryPlan(const Settings& settings)
    : settings_(settings), budget_(settings.memory.value_or(base::usable_memory() / 4 * 3)) {}

MemoryPlan::Share MemoryPlan::share_of(const Listing& listing) const {
  const ModelSummary& summary = listing.summary;
  const options::Reader reader(settings_.options.values);
  const std::optional<std::uint64_t> given = reader.find(options::kTable.cache_memory);
  const std::uint64_t least = summary.weight_bytes + given.value_or(1);
  if (settings_.memory && least > budget_) {
    throw Refusal(kInsufficientStorage,
                  fmt::format("{} needs over {}, and --memory is {}; raise that, or use --weights q4",
                              listing.name, base::format_bytes(least), base::format_bytes(budget_)));
  }
  Share share{listing.options, least};
  if (summary.kv_bytes_per_token == 0) return share;  // An encoder keeps no KV.
  // A model that has the machine to itself gets the engine's own default.
  if (given || least > budget_ || (!settings_.has_several_models() && !settings_.memory)) return share;

  std::uint64_t cache = budget_ - summary.weight_bytes;
  if (settings_.has_several_models()) {
    const int tokens =
        reader.find(options::kTable.context).value_or(std::min(summary.context, kUsualContext));
    cache = std::min(cache, std::max(tokens * summary.kv_bytes_per_token, budget_ / kLeastCacheShare));
  }
  share.options.values["cache_memory"] = fmt::format("{}K", cache / 1024);
  share.bytes = summary.weight_bytes + cache;
  return share;
}

}  // namespace octavo::server::api
