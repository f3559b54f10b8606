#include "cli/speed.h"

#include <algorithm>
#include <random>

#include "base/fail.h"
#include "base/seed.h"

namespace octavo::cli {
namespace {

constexpr double kMsPerSecond = 1000;
constexpr std::uint32_t kBenchSeed = 0;

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace

Speed measure_speed(Engine& engine, const Arguments::Bench& given) {
  const std::int64_t longest =
      std::int64_t{given.depth} +
      std::max<std::int64_t>(given.prompt_tokens, given.generated_tokens + std::int64_t{1}) + 1;
  if (longest > engine.context()) {
    fail(ErrorKind::context_exceeded,
         "this needs {} tokens, and the context holds {}; lower -p, -n or -d, or raise --context", longest,
         engine.context());
  }
  // Each run has new tokens, so that only the --depth prefix is ever found in the KV cache. Every process
  // draws the same ones, and its salt keeps it from finding those of an earlier one in the disk cache.
  std::mt19937 random(kBenchSeed);
  const std::string salt = std::to_string(base::fresh_seed());
  const auto with_random = [&](std::vector<Token> tokens, int count) {
    while (count-- > 0) tokens.push_back(static_cast<Token>(random() % engine.vocabulary_size()));
    return tokens;
  };
  const auto generate = [&](const std::vector<Token>& prompt, int count) {
    return engine.generate(
        prompt,
        {.sampling = {.temperature = 0}, .max_tokens = count, .ignore_end_tokens = true, .cache_salt = salt});
  };
  const std::vector<Token> cached = with_random({}, given.depth);
  generate(with_random(cached, std::max(given.prompt_tokens, 1)), 1);  // A warm-up, as in llama-bench.

  std::vector<double> prefill_rates, decode_rates;
  for (int run = 0; run < given.repetitions; ++run) {
    if (given.prompt_tokens > 0) {
      const Generation result = generate(with_random(cached, given.prompt_tokens), 1);
      prefill_rates.push_back((result.prompt_tokens - result.cached_tokens) * kMsPerSecond /
                              result.prefill_ms);
    }
    if (given.generated_tokens > 0) {
      const Generation result = generate(with_random(cached, 1), given.generated_tokens + 1);
      decode_rates.push_back(given.generated_tokens * kMsPerSecond / result.decode_ms);
    }
  }
  return {median(prefill_rates), median(decode_rates)};
}

}  // namespace octavo::cli
