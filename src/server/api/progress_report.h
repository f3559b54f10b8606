#pragma once

#include "base/clock.h"
#include "server/api/timings.h"

namespace octavo::server::api {

// One prompt's figures so far, for llama-server's `return_progress` and `timings_per_token`.
class ProgressReport {
 public:
  explicit ProgressReport(int prompt_tokens) { usage_.prompt_tokens = prompt_tokens; }

  // The last token runs for its logits, even if its KV is cached.
  void set_cached(int tokens) { usage_.cached_tokens = std::min(tokens, usage_.prompt_tokens - 1); }
  int cached() const { return usage_.cached_tokens; }

  void count_token() {
    const double ms = base::milliseconds_since(started_);
    if (usage_.output_tokens == 0) usage_.prefill_ms = ms;
    usage_.decoded = usage_.output_tokens++;
    usage_.decode_ms = ms - usage_.prefill_ms;
  }

  Json prefill(int processed) const {
    return {{"total", usage_.prompt_tokens},
            {"cache", usage_.cached_tokens},
            {"processed", processed},
            {"time_ms", static_cast<std::int64_t>(base::milliseconds_since(started_))}};
  }

  Json timings() const { return timings_json(usage_); }

 private:
  Usage usage_;
  base::Clock::time_point started_ = base::Clock::now();
};

}  // namespace octavo::server::api
