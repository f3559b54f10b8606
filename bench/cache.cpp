// One measurement of the cache for bench/cache.py, printed as JSON.
//
//   bench_cache MODEL THREADS first-token SEED [DISK_CACHE]  4,000 seeded tokens and 20 new ones, twice
//   bench_cache MODEL THREADS concurrent                     8 requests of 128 + 128 tokens at once
//   bench_cache MODEL THREADS churn                          2,000 requests in a budget of 64 MiB

#include <fmt/core.h>

#include <chrono>
#include <fstream>
#include <random>
#include <thread>

#include "octavo/engine.h"

namespace {

using octavo::Engine;
using octavo::Token;
using Clock = std::chrono::steady_clock;

std::vector<Token> with_random_tokens(std::vector<Token> tokens, int count,
                                      unsigned seed = std::random_device()()) {
  std::mt19937 random(seed);
  while (count-- > 0) tokens.push_back(static_cast<Token>(100 + random() % 30000));
  return tokens;
}

octavo::Generation generate(Engine& engine, const std::vector<Token>& prompt, int count) {
  return engine.generate(prompt, {.sampling = {.seed = 0}, .max_tokens = count, .ignore_end_tokens = true});
}

template <class Work>
void on_threads(int count, const Work& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::size_t status_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  std::size_t kibibytes = 0;
  for (std::string word; status >> word && word != field;) {
  }
  status >> kibibytes;
  return kibibytes * 1024;
}

void first_token(Engine& engine, unsigned seed) {
  const std::vector<Token> shared = with_random_tokens({}, 4000, seed);
  const octavo::Generation first = generate(engine, with_random_tokens(shared, 20), 1);
  const octavo::Generation second = generate(engine, with_random_tokens(shared, 20), 1);
  fmt::print(R"({{"first_ms": {}, "first_cached": {}, "second_ms": {}, "second_cached": {}}})",
             first.prefill_ms, first.cached_tokens, second.prefill_ms, second.cached_tokens);
}

void concurrent(Engine& engine) {
  generate(engine, with_random_tokens({}, 8), 2);
  const auto start = Clock::now();
  on_threads(8, [&](int) { generate(engine, with_random_tokens({}, 128), 129); });
  fmt::print(R"({{"tokens_per_second": {}}})", 8 * (128 + 128) / seconds_since(start));
}

void churn(Engine& engine) {
  const std::size_t loaded = status_bytes("VmRSS:");
  std::ofstream("/proc/self/clear_refs") << "5";  // Resets the peak resident size, VmHWM.
  const auto requests = [&](int each) {
    on_threads(4, [&](int) {
      std::mt19937 random(std::random_device{}());
      for (int i = 0; i < each; ++i) {
        const std::vector<Token> topic = with_random_tokens({}, 48, random() % 64);
        generate(engine, with_random_tokens(topic, static_cast<int>(1 + random() % 12)), 2);
      }
    });
    return status_bytes("VmHWM:") - loaded;
  };
  const std::size_t early = requests(50);
  fmt::print(R"({{"growth_after_200": {}, "growth_after_2000": {}}})", early, requests(450));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  octavo::Options options{{"threads", words.at(1)}, {"draft", "none"}};
  const std::string& task = words.at(2);
  if (task == "churn") options.values["cache_memory"] = "64M";
  if (words.size() > 4) options.values["disk_cache"] = words[4];
  Engine engine(words[0], options);
  if (task == "first-token") {
    first_token(engine, std::stoul(words.at(3)));
  } else {
    (task == "churn" ? churn : concurrent)(engine);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_cache: %s\n", error.what());
  return 1;
}
