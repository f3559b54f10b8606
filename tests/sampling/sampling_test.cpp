#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "sampling/answer_text.h"
#include "sampling/log_softmax.h"
#include "sampling/sampler.h"
#include "support/helpers.h"
#include "support/random_model.h"

namespace octavo::sampling {
namespace {

// The reference: each token's probability after temperature, top-k, top-p and min-p as transformers defines
// them.
std::vector<double> expected_probabilities(const std::vector<float>& logits, const Parameters& parameters) {
  std::vector<int> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int a, int b) { return logits[a] > logits[b]; });
  if (parameters.top_k > 0) order.resize(parameters.top_k);
  const auto weight = [&](int token) {
    return std::exp((logits[token] - logits[order[0]]) / double{parameters.temperature});
  };
  double total = 0, kept = 0;
  for (const int token : order) total += weight(token);
  std::vector<double> probabilities(logits.size());
  for (const int token : order) {
    if (kept > 0 && (kept >= parameters.top_p * total || weight(token) < parameters.min_p)) break;
    kept += probabilities[token] = weight(token);
  }
  for (double& probability : probabilities) probability /= kept;
  return probabilities;
}

TEST(Sampler, DrawsFromTheFilteredDistribution) {
  constexpr int kDraws = 6000;
  std::mt19937 random(1);
  const std::vector<float> logits = testing::random_floats(random, 100, 2);
  for (const Parameters& parameters :
       {Parameters{.temperature = 1, .top_k = 0, .top_p = 1},
        Parameters{.temperature = 0.5F, .top_k = 5, .top_p = 1},
        Parameters{.temperature = 1.5F, .top_k = 0, .top_p = 0.6F},
        Parameters{.temperature = 1, .top_k = 0, .top_p = 1, .min_p = 0.2F},
        Parameters{.temperature = 2, .top_k = 20, .top_p = 0.8F, .min_p = 0.3F},
        Parameters{.temperature = 1, .top_k = 0, .top_p = 0}}) {
    Sampler sampler(parameters, 0, 100, {});
    std::vector<int> counts(100);
    for (int position = 0; position < kDraws; ++position) ++counts[sampler.next(logits, position).token];
    const std::vector<double> probabilities = expected_probabilities(logits, parameters);
    for (int token = 0; token < 100; ++token) {
      const double mean = probabilities[token] * kDraws;
      ASSERT_NEAR(counts[token], mean, mean == 0 ? 0 : 4.5 * std::sqrt(mean) + 2) << token;
    }
  }
}

// The tokens that 2,000 draws give from these probabilities.
std::set<Token> drawn_from(const std::vector<float>& probabilities, Parameters parameters) {
  std::vector<float> logits(probabilities.size());
  std::ranges::transform(probabilities, logits.begin(), [](float one) { return std::log(one); });
  parameters.temperature = parameters.top_p = 1;
  Sampler sampler(parameters, 0, static_cast<int>(logits.size()), {});
  std::set<Token> drawn;
  for (int position = 0; position < 2000; ++position) drawn.insert(sampler.next(logits, position).token);
  return drawn;
}

TEST(Sampler, TypicalSamplingKeepsTheTokensNearestToTheEntropy) {
  // The entropy is 1.48, and the tokens' surprisals are 0.92, 1.61, 1.71, 2.12 and 2.30.
  const std::vector<float> probabilities{0.4F, 0.2F, 0.18F, 0.12F, 0.1F};
  EXPECT_EQ(drawn_from(probabilities, {.typical_p = 0}), std::set({1}));
  EXPECT_EQ(drawn_from(probabilities, {.typical_p = 0.3F}), std::set({1, 2}));
  EXPECT_EQ(drawn_from(probabilities, {.typical_p = 0.5F}), std::set({0, 1, 2}));
  EXPECT_EQ(drawn_from(probabilities, {.typical_p = 0.8F}), std::set({0, 1, 2, 3}));
}

TEST(Sampler, XtcKeepsTheLeastLikelyOfTheTopChoices) {
  const std::vector<float> probabilities{0.1F, 0.4F, 0.2F, 0.3F};
  EXPECT_EQ(drawn_from(probabilities, {.xtc_probability = 1, .xtc_threshold = 0.15F}), std::set({0, 2}));
  EXPECT_EQ(drawn_from(probabilities, {.xtc_probability = 1, .xtc_threshold = 0.35F}).size(), 4U);
  EXPECT_EQ(drawn_from(probabilities, {.xtc_probability = 0.5F, .xtc_threshold = 0.15F}).size(), 4U);
}

// The reference: the longest end of the history, with no breaker, that `token` has followed before.
int longest_repetition(std::span<const Token> history, Token token, Token breaker) {
  int longest = 0;
  for (std::size_t length = 1; length < history.size() && history[history.size() - length] != breaker;
       ++length) {
    std::vector<Token> extended(history.last(length).begin(), history.end());
    extended.push_back(token);
    if (std::search(history.begin(), history.end(), extended.begin(), extended.end()) != history.end())
      longest = static_cast<int>(length);
  }
  return token == breaker ? 0 : longest;
}

TEST(DryPenalty, GrowsWithTheRepetitionThatATokenWouldExtend) {
  constexpr int kTokens = 3;
  std::mt19937 random(1);
  int penalised = 0;
  for (int round = 0; round < 300; ++round) {
    std::vector<Token> history(random() % 60);
    for (Token& token : history) token = static_cast<Token>(random() % kTokens);
    const Token breaker = round % 5;
    const DryPenalty dry{
        .multiplier = 0.5F, .base = 2, .allowed_length = 1 + round % 3, .last_n = round % 2 == 0 ? -1 : 20};
    std::vector<int> scratch(kTokens);
    std::vector<float> logits(kTokens);
    dry.apply(
        history, [&](Token token) { return token == breaker; }, scratch, logits);
    for (Token token = 0; token < kTokens; ++token) {
      const int excess =
          longest_repetition(last_tokens(history, dry.last_n), token, breaker) - dry.allowed_length;
      ASSERT_EQ(logits[token], excess < 0 ? 0 : -std::ldexp(0.5F, excess)) << round;
      penalised += excess < 0 ? 0 : 1;
    }
    ASSERT_EQ(scratch, std::vector(kTokens, 0));
  }
  EXPECT_GT(penalised, 100);
}

TEST(Sampler, TheDrawDependsOnSeedSampleAndPositionAlone) {
  const std::vector<float> flat(5000);
  const auto draw = [&](std::uint64_t seed, int sample, int position, int earlier_draws = 0) {
    Sampler sampler({.temperature = 1, .top_k = 0, .top_p = 1, .seed = seed}, sample, 5000, {});
    for (int i = 0; i < earlier_draws; ++i) sampler.next(flat, i);
    return sampler.next(flat, position).token;
  };
  EXPECT_EQ(draw(1, 2, 3), draw(1, 2, 3, 3));
  for (const Token other : {draw(2, 2, 3), draw(1, 3, 3), draw(1, 2, 4), draw(1, 3, 2)})
    EXPECT_NE(draw(1, 2, 3), other);
}

TEST(Sampler, PenaltiesChangeTheChoiceButNotTheLogprob) {
  const auto greedy = [](const Parameters& parameters, const std::vector<float>& logits) {
    Sampler sampler(parameters, 0, 3, std::vector{0});
    std::vector<Token> tokens;
    for (int i = 0; i < 5; ++i) {
      const SampledToken choice = sampler.next(logits, i);
      EXPECT_EQ(choice.logprob, LogSoftmax(logits).logprob(logits[choice.token]));
      tokens.push_back(choice.token);
    }
    return tokens;
  };
  EXPECT_EQ(greedy({.temperature = 0, .repetition_penalty = 2}, {3, 2, 1}), (std::vector{1, 0, 0, 0, 0}));
  EXPECT_EQ(greedy({.temperature = 0, .repetition_penalty = 2}, {-2, -3, -9}), (std::vector{1, 0, 0, 0, 0}));
  EXPECT_EQ(greedy({.temperature = 0, .presence_penalty = 1.5F}, {3, 2, 1}), (std::vector{0, 1, 0, 0, 0}));
  EXPECT_EQ(greedy({.temperature = 0, .frequency_penalty = 0.75F}, {3, 2, 1}), (std::vector{0, 0, 1, 0, 1}));
}

TEST(Sampler, RefusesValuesOutOfRange) {
  EXPECT_TRUE(testing::refuses("top_p is 1.5", [] { resolve({.top_p = 1.5F}); }));
  EXPECT_TRUE(testing::refuses("temperature", [] { resolve({.temperature = NAN}); }));
  EXPECT_TRUE(testing::refuses("repetition_penalty", [] { resolve({.repetition_penalty = 0}); }));
}

TEST(LogSoftmax, MatchesDoublesAndRefusesNonNumbers) {
  std::mt19937 random(2);
  for (const int size : {1, 63, 64, 5001}) {
    std::vector<float> logits = testing::random_floats(random, size, 8);
    double sum = 0;
    for (const double logit : logits) sum += std::exp(logit);
    EXPECT_NEAR(LogSoftmax(logits).logprob(logits[0]), logits[0] - std::log(sum), 1e-5);
    for (const float bad : {NAN, INFINITY}) {
      logits[size / 2] = bad;
      EXPECT_TRUE(testing::refuses("not a number", [&] { return LogSoftmax(logits); }));
    }
  }
}

TEST(AnswerText, HoldsBackWhatMayBeAStopString) {
  AnswerText stopped({"<END>"}, 0);
  EXPECT_FALSE(stopped.add("ok<E"));
  EXPECT_EQ(stopped.sendable(), "ok");
  EXPECT_TRUE(stopped.add("ND>more"));
  stopped.finish();
  EXPECT_EQ(stopped.sendable(), "ok");

  AnswerText released({"<END>"}, 0);
  released.add("ok<E");
  released.add("X<EN");
  EXPECT_EQ(released.sendable(), "ok<EX");
  released.finish();
  EXPECT_EQ(released.sendable(), "ok<EX<EN");
}

TEST(AnswerText, FindsTheFirstStopHoweverTheTextIsCut) {
  std::mt19937 random(3);
  for (int round = 0; round < 500; ++round) {
    std::string whole;
    for (int i = 0; i < 30; ++i) whole += std::array{"a", "b", "é"}[random() % 3];
    AnswerText text({"aaba", "ébé"}, 0);
    for (std::size_t at = 0, piece_bytes = 1 + random() % 4;
         at < whole.size() && !text.add(whole.substr(at, piece_bytes));)
      at += piece_bytes;
    text.finish();
    ASSERT_EQ(text.sendable(), whole.substr(0, std::min(whole.find("aaba"), whole.find("ébé"))));
  }
}

TEST(AnswerText, AStopStringWaitsForTheEndOfThinkingHoweverTheTextIsCut) {
  struct Case {
    std::string text, stop, expected;
    bool has_begun = false;
  };
  for (const Case& one : std::vector<Case>{
           {"<t>a\n\nb</t>\n\nc\n\nd", "\n\n", "<t>a\n\nb</t>\n\nc"},
           {"\n\n<t>a.</t>b.c", ".", "\n\n<t>a.</t>b"},
           {"a.b</t>c.d", ".", "a.b</t>c", true},
           {"a.b", ".", "a.b", true},
           {"a<t>b.c</t>", ".", "a<t>b"},
           {"\n<tx", "\n", ""},
           {"\n", "\n", ""},
           {"<t>a</t>b", "</t>", "<t>a"},
       }) {
    for (std::size_t piece = 1; piece <= one.text.size(); ++piece) {
      AnswerText text({one.stop}, 0, {"<t>", "</t>", one.has_begun});
      for (std::size_t at = 0; at < one.text.size() && !text.add(one.text.substr(at, piece)); at += piece)
        EXPECT_TRUE(one.expected.starts_with(text.sendable())) << one.text;
      text.finish();
      EXPECT_EQ(text.sendable(), one.expected) << "in pieces of " << piece;
    }
  }
}

TEST(AnswerText, SendsOnlyWholeCharacters) {
  const std::string owl = "🦉";
  AnswerText text({}, 0);
  for (const char byte : owl) {
    EXPECT_EQ(text.sendable(), "");
    text.add({&byte, 1});
  }
  text.add(owl.substr(0, 2));
  EXPECT_EQ(text.sendable(), owl);
  text.finish();
  EXPECT_EQ(text.sendable(), owl + "\uFFFD");
}

}  // namespace
}  // namespace octavo::sampling
