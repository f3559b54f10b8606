#include "engine/jobs/answer_settings.h"

#include <algorithm>

#include "base/fail.h"

namespace octavo::engine {
namespace {

// The model's barred tokens get the lowest bias, unless the caller gives them another.
std::map<Token, float> logit_bias(const GenerateOptions& options, const Vocabulary& vocabulary) {
  std::map<Token, float> bias = options.logit_bias;
  for (const Token token : vocabulary.barred_tokens) bias.emplace(token, -sampling::kMaxLogitBias);
  return bias;
}

std::function<bool(Token)> dry_breakers(const GenerateOptions& options, const Vocabulary& vocabulary) {
  std::vector<std::string> breakers =
      options.dry_sequence_breakers.value_or(std::vector<std::string>{"\n", ":", "\"", "*"});
  std::erase(breakers, "");
  return [breakers, &vocabulary](Token token) {
    const std::string_view text = vocabulary.bytes(token);
    return std::ranges::any_of(breakers, [&](const std::string& one) { return text.find(one) != text.npos; });
  };
}

}  // namespace

std::vector<std::string_view> constraints_in(const GenerateOptions& options) {
  std::vector<std::string_view> names;
  if (!options.json_schema.empty()) names.emplace_back("json_schema");
  if (!options.structural_tag.empty()) names.emplace_back("structural_tag");
  if (!options.grammar.empty()) names.emplace_back("grammar");
  if (!options.regex.empty()) names.emplace_back("regex");
  return names;
}

std::vector<Token> ending_tokens(const GenerateOptions& options, const Vocabulary& vocabulary) {
  std::vector<Token> tokens = options.stop_token_ids;
  for (const Token token : tokens) {
    if (token < 0 || token >= vocabulary.size) {
      fail(ErrorKind::invalid_argument, "stop_token_ids names token {}, but the model's are 0 to {}", token,
           vocabulary.size - 1);
    }
  }
  if (!options.ignore_end_tokens) std::ranges::copy(vocabulary.end_tokens, std::back_inserter(tokens));
  return tokens;
}

int answer_limit(const GenerateOptions& options, const Vocabulary& vocabulary, int room) {
  if (options.max_tokens && *options.max_tokens < 1)
    fail(ErrorKind::invalid_argument, "max_tokens is {}, but must be at least 1", *options.max_tokens);
  const int least = options.sampling.min_new_tokens.value_or(0);
  if (options.max_tokens && least > *options.max_tokens) {
    fail(ErrorKind::invalid_argument, "min_new_tokens is {}, but max_tokens only {}; change one of them",
         least, *options.max_tokens);
  }
  return std::min(options.max_tokens.value_or(std::max(least, vocabulary.default_max_tokens.value_or(room))),
                  room);
}

sampling::Sampler make_sampler(const GenerateOptions& options, const Vocabulary& vocabulary,
                               std::span<const Token> prompt, int sample, std::uint64_t seed) {
  sampling::Parameters parameters = sampling::resolve(options.sampling, vocabulary.default_sampling);
  parameters.seed = seed;
  return {parameters,
          sample,
          vocabulary.size,
          prompt,
          logit_bias(options, vocabulary),
          parameters.dry.multiplier == 0 ? nullptr : dry_breakers(options, vocabulary),
          ending_tokens(options, vocabulary)};
}

}  // namespace octavo::engine
