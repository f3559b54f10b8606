// The commands perplexity and bench.

#include <algorithm>

#include "base/fail.h"
#include "base/math.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/speed.h"
#include "formats/json.h"
#include "options/table.h"

namespace octavo::cli {
namespace {

constexpr int kMinScoredWindow = 3;  // A shorter window has no token to score in its second half.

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
  const double value = base::math::exp(-sum / scored);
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
  const Speed speed = measure_speed(engine, given);
  const formats::OrderedJson json{{"prefill_tokens_per_second", speed.prefill},
                                  {"decode_tokens_per_second", speed.decode},
                                  {"prompt_tokens", given.prompt_tokens},
                                  {"generated_tokens", given.generated_tokens},
                                  {"depth", given.depth},
                                  {"density", density(engine)}};
  if (arguments.json) return print(json.dump() + "\n");
  if (given.prompt_tokens > 0)
    print(fmt::format("prefill {:5} tokens: {:8.1f} tokens/s\n", given.prompt_tokens, speed.prefill));
  if (given.generated_tokens > 0)
    print(fmt::format("decode  {:5} tokens: {:8.1f} tokens/s\n", given.generated_tokens, speed.decode));
  print(density_line(engine));
}

}  // namespace octavo::cli
