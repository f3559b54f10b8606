#include "server/metrics.h"

#include <fmt/core.h>

namespace octavo::server {
namespace {

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP octavo_{0} {2}\n# TYPE octavo_{0} {1}\n", name, type, help);
}

std::string single(std::string_view name, std::string_view help, std::int64_t value) {
  return heading(name, name.ends_with("_total") ? "counter" : "gauge", help) +
         fmt::format("octavo_{} {}\n", name, value);
}

}  // namespace

void Metrics::Histogram::add(double seconds) {
  for (std::size_t i = 0; i < kBounds.size(); ++i) within[i] += seconds <= kBounds[i] ? 1 : 0;
  ++count;
  sum += seconds;
}

std::string Metrics::Histogram::text(std::string_view name, std::string_view help) const {
  std::string text = heading(name, "histogram", help);
  for (std::size_t i = 0; i < kBounds.size(); ++i)
    text += fmt::format("octavo_{}_bucket{{le=\"{}\"}} {}\n", name, kBounds[i], within[i]);
  return text +
         fmt::format("octavo_{0}_bucket{{le=\"+Inf\"}} {1}\noctavo_{0}_sum {2}\noctavo_{0}_count {1}\n", name,
                     count, sum);
}

void Metrics::record(const std::string& route, int status, const Usage& usage) {
  const std::lock_guard guard(mutex_);
  ++requests_[{route, status}];
  prompt_tokens_ += usage.prompt_tokens;
  cached_tokens_ += usage.cached_tokens;
  output_tokens_ += usage.output_tokens;
  proposed_ += usage.proposed;
  accepted_ += usage.accepted;
  if (usage.first_token_ms) first_token_.add(*usage.first_token_ms / 1000);
  if (usage.decoded > 0) per_token_.add(usage.decode_ms / 1000 / usage.decoded);
}

std::string Metrics::text(Workers::Load load, const CacheUse& cache) const {
  const std::lock_guard guard(mutex_);
  std::string text =
      heading("requests_total", "counter", "Requests that have ended. Status 499 is a hang-up.");
  for (const auto& [key, count] : requests_)
    text +=
        fmt::format("octavo_requests_total{{route=\"{}\",status=\"{}\"}} {}\n", key.first, key.second, count);
  return text + single("requests_running", "Requests that are in the engine.", load.running) +
         single("requests_waiting", "Requests in the queue.", load.waiting) +
         single("cache_capacity_tokens", "What the cache can hold.", cache.capacity) +
         single("cache_filled_tokens", "What it holds, for reuse or in use.", cache.filled) +
         single("cache_in_use_tokens", "What running requests hold.", cache.in_use) +
         single("prompt_tokens_total", "Prompt tokens.", prompt_tokens_) +
         single("cached_tokens_total", "Prompt tokens that were found in the cache.", cached_tokens_) +
         single("generated_tokens_total", "Tokens of answers.", output_tokens_) +
         single("draft_proposed_tokens_total", "Drafted tokens that the model checked.", proposed_) +
         single("draft_accepted_tokens_total", "Drafted tokens that it accepted.", accepted_) +
         first_token_.text("time_to_first_token_seconds", "From a request's arrival, so with its wait.") +
         per_token_.text("time_per_output_token_seconds", "Each request's mean, after its first token.");
}

}  // namespace octavo::server
