#pragma once

#include "server/call.h"

namespace octavo::server::api {

// Adds the member "cache_miss", if there is something to explain.
inline Json with_cache_miss(Json json, const Usage& usage) {
  if (!usage.cache_miss.sentence.empty()) json["cache_miss"] = usage.cache_miss.sentence;
  return json;
}

// The field names are llama-server's, which existing chat front ends understand.
inline Json timings_json(const Usage& usage) {
  const auto per_second = [](int count, double ms) { return ms > 0 ? count * 1000.0 / ms : 0; };
  const auto per_token = [](int count, double ms) { return count > 0 ? ms / count : 0; };
  const int computed = usage.prompt_tokens - usage.cached_tokens;
  return with_cache_miss({{"cache_n", usage.cached_tokens},
                          {"prompt_n", computed},
                          {"replayed_n", usage.replayed_tokens},
                          {"prompt_ms", usage.prefill_ms},
                          {"prompt_per_token_ms", per_token(computed, usage.prefill_ms)},
                          {"prompt_per_second", per_second(computed, usage.prefill_ms)},
                          {"predicted_n", usage.output_tokens},
                          {"predicted_ms", usage.decode_ms},
                          {"predicted_per_token_ms", per_token(usage.decoded, usage.decode_ms)},
                          {"predicted_per_second", per_second(usage.decoded, usage.decode_ms)},
                          {"draft_n", usage.proposed},
                          {"draft_n_accepted", usage.accepted}},
                         usage);
}

}  // namespace octavo::server::api
