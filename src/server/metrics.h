#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "octavo/engine.h"
#include "server/workers.h"

namespace octavo::server {

// Why a prompt's KV was computed, and not found. Both are empty if only new tokens were computed.
struct CacheMiss {
  std::string code;      // For the log, so it holds none of the request's text.
  std::string sentence;  // For the client.
};

// What the model did for one request.
struct Usage {
  int prompt_tokens = 0, cached_tokens = 0, output_tokens = 0, reasoning_tokens = 0;
  int replayed_tokens = 0;         // As in Generation.
  int proposed = 0, accepted = 0;  // Draft tokens.
  double prefill_ms = 0, decode_ms = 0;
  int decoded = 0;  // The divisor of `decode_ms`: the tokens of the longest parallel answer, after its first.
  std::optional<double> first_token_ms;  // Measured from the request's arrival.
  double load_ms = 0, total_ms = 0;      // So are these.
  CacheMiss cache_miss;                  // Of the first prompt.
};

// Counts requests, and writes Prometheus's text format. Any thread may call it.
class Metrics {
 public:
  void record(const std::string& route, int status, const Usage& usage);
  std::string text(Workers::Load load, const CacheUse& cache) const;

 private:
  struct Histogram {
    static constexpr std::array kBounds{0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1,  0.2,
                                        0.5,   1.0,  2.0,  5.0,   10.0, 30.0,  60.0, 300.0};

    void add(double seconds);
    std::string text(std::string_view name, std::string_view help) const;

    std::array<std::int64_t, kBounds.size()> within{};  // Cumulative: the samples up to each bound.
    std::int64_t count = 0;
    double sum = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::pair<std::string, int>, std::int64_t> requests_;
  std::int64_t prompt_tokens_ = 0, cached_tokens_ = 0, output_tokens_ = 0, proposed_ = 0, accepted_ = 0;
  Histogram first_token_, per_token_;
};

}  // namespace octavo::server
