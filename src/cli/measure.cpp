// The commands perplexity and bench.

#include <algorithm>
#include <cmath>
#include <random>

#include "base/fail.h"
#include "base/seed.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "formats/json.h"
#include "options/table.h"

namespace octavo::cli {
namespace {

constexpr int kMinScoredWindow = 3;  // A shorter window has no token to score in its second half.
constexpr double kMsPerSecond = 1000;
constexpr std::uint32_t kBenchSeed = 0;

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

// The share of attention that was computed, over all of the engine's requests. It is 1 if dense.
double density(const Engine& engine) {
  return formats::parse_json(engine.info(), "info").value("/sparse/density"_json_pointer, 1.0);
}

std::string density_line(const Engine& engine) {
  return density(engine) < 1 ? fmt::format("density {:.3f}\n", density(engine)) : "";
}

}  // namespace

// Follows llama.cpp: the text is cut into whole windows, each starts with BOS if the model has one, and only
// the second half of each is scored.
void perplexity(const Arguments& arguments) {
  const std::string text = read_input(arguments);
  Engine engine = load_engine(arguments);
  const std::vector<Token> tokens = engine.tokenizer().encode_prompt(text);
  const std::vector<Token> prefix = engine.tokenizer().encode_prompt("");
  const int total = static_cast<int>(tokens.size());
  const int window = std::min(
      arguments.perplexity.window_tokens.value_or(std::min(kDefaultPerplexityWindow, engine.context())),
      total);
  if (window < kMinScoredWindow)
    fail(ErrorKind::invalid_input, "the text has {} tokens, and at least {} are needed", window,
         kMinScoredWindow);
  const int windows = std::min(total / window, arguments.perplexity.max_windows.value_or(total));

  Progress progress;
  double sum = 0;
  int scored = 0;
  for (int index = 0; index < windows; ++index) {
    progress.show("scoring", index, windows, "windows");
    std::vector<Token> part(tokens.begin() + index * window, tokens.begin() + (index + 1) * window);
    if (!prefix.empty() && prefix[0] == tokens[0]) part[0] = prefix[0];
    for (const float logprob : engine.score(part, window / 2 + 1)) {
      sum += logprob;
      ++scored;
    }
  }
  progress.clear();
  const double value = std::exp(-sum / scored);
  const formats::OrderedJson json{{"perplexity", value}, {"tokens", scored},   {"text_tokens", total},
                                  {"window", window},    {"windows", windows}, {"density", density(engine)}};
  print(arguments.json ? json.dump() + "\n"
                       : fmt::format("perplexity {:.4f}, over {} tokens: the second halves of {} windows of "
                                     "{}, from a text of {}\n",
                                     value, scored, windows, window, total) +
                             density_line(engine));
}

void bench(const Arguments& arguments) {
  const Arguments::Bench& given = arguments.bench;
  // Random prompts lead to repetitive answers, which would flatter a drafter, so drafting must be asked for.
  Arguments undrafted = arguments;
  undrafted.options.values.emplace(options::kTable.draft.about.key, "none");
  Engine engine = load_engine(undrafted);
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
  const formats::OrderedJson json{{"prefill_tokens_per_second", median(prefill_rates)},
                                  {"decode_tokens_per_second", median(decode_rates)},
                                  {"prompt_tokens", given.prompt_tokens},
                                  {"generated_tokens", given.generated_tokens},
                                  {"depth", given.depth},
                                  {"density", density(engine)}};
  if (arguments.json) return print(json.dump() + "\n");
  if (!prefill_rates.empty())
    print(fmt::format("prefill {:5} tokens: {:8.1f} tokens/s\n", given.prompt_tokens, median(prefill_rates)));
  if (!decode_rates.empty())
    print(
        fmt::format("decode  {:5} tokens: {:8.1f} tokens/s\n", given.generated_tokens, median(decode_rates)));
  print(density_line(engine));
}

}  // namespace octavo::cli
