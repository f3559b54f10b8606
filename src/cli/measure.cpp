// The commands perplexity and bench.

#include <algorithm>
#include <cmath>
#include <random>

#include "base/fail.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "formats/json.h"

namespace octavo::cli {
namespace {

constexpr int kDefaultWindow = 512;

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

// Of all that the engine has computed.
double density(const Engine& engine) {
  return formats::parse_json(engine.info(), "info").value("/sparse/density"_json_pointer, 1.0);
}

std::string density_line(const Engine& engine) {
  return density(engine) < 1 ? fmt::format("density {:.3f}\n", density(engine)) : "";
}

}  // namespace

// As llama.cpp does it: whole windows, each starting with BOS if the model has one, scored in their second
// half.
void perplexity(const Arguments& arguments) {
  const std::string text = read_input(arguments);
  Engine engine = load_engine(arguments);
  const std::vector<Token> tokens = engine.tokenizer().encode_prompt(text);
  const std::vector<Token> opening = engine.tokenizer().encode_prompt("");
  const int total = static_cast<int>(tokens.size());
  const int window = std::min(arguments.window.value_or(std::min(kDefaultWindow, engine.context())), total);
  if (window < 3) fail(ErrorKind::invalid_input, "the text has {} tokens, and at least 3 are needed", window);
  const int windows = std::min(total / window, arguments.windows.value_or(total));

  Progress progress;
  double sum = 0;
  int scored = 0;
  for (int index = 0; index < windows; ++index) {
    progress.show("scoring", index, windows, "windows");
    std::vector<Token> part(tokens.begin() + index * window, tokens.begin() + (index + 1) * window);
    if (!opening.empty() && opening[0] == tokens[0]) part[0] = opening[0];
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
  Arguments plain = arguments;
  plain.options.values.emplace("draft",
                               "none");  // random prompts lead to loops, which would flatter a drafter
  Engine engine = load_engine(plain);
  const std::int64_t longest =
      std::int64_t{arguments.depth} +
      std::max<std::int64_t>(arguments.prompt_tokens, arguments.generated_tokens + std::int64_t{1}) + 1;
  if (longest > engine.context()) {
    fail(ErrorKind::context_exceeded,
         "this needs {} tokens, and the context holds {}; lower -p, -n or -d, or raise --context", longest,
         engine.context());
  }
  // New tokens in each run, so that only the depth is ever cached, in memory or on disk.
  std::mt19937 random(std::random_device{}());
  const auto with_random = [&](std::vector<Token> tokens, int count) {
    while (count-- > 0) tokens.push_back(static_cast<Token>(random() % engine.vocabulary_size()));
    return tokens;
  };
  const auto generate = [&](const std::vector<Token>& prompt, int count) {
    return engine.generate(prompt,
                           {.sampling = {.temperature = 0}, .max_tokens = count, .ignore_end_tokens = true});
  };
  const std::vector<Token> depth = with_random({}, arguments.depth);
  generate(with_random(depth, std::max(arguments.prompt_tokens, 1)), 1);  // a warm-up, as in llama-bench

  std::vector<double> prefill_rates, decode_rates;
  for (int run = 0; run < arguments.repetitions; ++run) {
    if (arguments.prompt_tokens > 0) {
      const Generation result = generate(with_random(depth, arguments.prompt_tokens), 1);
      prefill_rates.push_back((result.prompt_tokens - result.cached_tokens) * 1000 / result.prefill_ms);
    }
    if (arguments.generated_tokens > 0) {
      const Generation result = generate(with_random(depth, 1), arguments.generated_tokens + 1);
      decode_rates.push_back(arguments.generated_tokens * 1000.0 / result.decode_ms);
    }
  }
  const formats::OrderedJson json{{"prefill_tokens_per_second", median(prefill_rates)},
                                  {"decode_tokens_per_second", median(decode_rates)},
                                  {"prompt_tokens", arguments.prompt_tokens},
                                  {"generated_tokens", arguments.generated_tokens},
                                  {"depth", arguments.depth},
                                  {"density", density(engine)}};
  if (arguments.json) return print(json.dump() + "\n");
  if (!prefill_rates.empty())
    print(fmt::format("prefill {:5} tokens: {:8.1f} tokens/s\n", arguments.prompt_tokens,
                      median(prefill_rates)));
  if (!decode_rates.empty())
    print(fmt::format("decode  {:5} tokens: {:8.1f} tokens/s\n", arguments.generated_tokens,
                      median(decode_rates)));
  print(density_line(engine));
}

}  // namespace octavo::cli
