#include "server/metrics.h"

#include <fmt/core.h>

namespace octavo::server {
namespace {

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP octavo_{0} {2}\n# TYPE octavo_{0} {1}\n", name, type, help);
}

std::string scalar_metric(std::string_view name, std::string_view help, std::int64_t value) {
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
  std::string text = heading("requests_total", "counter",
                             "Requests that have ended. Status 499 means that the client disconnected.");
  for (const auto& [key, count] : requests_)
    text +=
        fmt::format("octavo_requests_total{{route=\"{}\",status=\"{}\"}} {}\n", key.first, key.second, count);
  return text + scalar_metric("requests_running", "Requests that are in the engine.", load.running) +
         scalar_metric("requests_waiting", "Requests in the queue.", load.waiting) +
         scalar_metric("cache_capacity_tokens", "Tokens that the KV cache can hold.", cache.capacity) +
         scalar_metric("cache_filled_tokens", "Tokens in the KV cache, in use or kept for reuse.",
                       cache.filled) +
         scalar_metric("cache_in_use_tokens", "Tokens in the KV cache that running requests use.",
                       cache.in_use) +
         scalar_metric("prompt_tokens_total", "Prompt tokens.", prompt_tokens_) +
         scalar_metric("cached_tokens_total", "Prompt tokens that were found in the cache.", cached_tokens_) +
         scalar_metric("generated_tokens_total", "Generated tokens.", output_tokens_) +
         scalar_metric("draft_proposed_tokens_total", "Draft tokens that the model verified.", proposed_) +
         scalar_metric("draft_accepted_tokens_total", "Draft tokens that the model accepted.", accepted_) +
         first_token_.text("time_to_first_token_seconds",
                           "Time from a request's arrival to its first token, including the queue.") +
         per_token_.text("time_per_output_token_seconds",
                         "Each request's mean time per token, after the first.");
}

}  // namespace octavo::server
