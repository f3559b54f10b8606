#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "octavo/generation.h"
#include "sampling/dry_penalty.h"
#include "sampling/log_softmax.h"

namespace octavo::sampling {

inline constexpr float kMaxLogitBias = 100;

// The logit of a banned token. It is finite, so a grammar that allows only banned tokens still gets one.
inline constexpr float kBannedLogit = -1e30F;

// Sampling parameters. These defaults apply where neither the request nor the model sets a value.
struct Parameters {
  float temperature = 0.7F;
  int top_k = 40;
  float top_p = 0.95F;
  float min_p = 0;
  float repetition_penalty = 1;
  float presence_penalty = 0;
  float frequency_penalty = 0;
  std::uint64_t seed = 0;
  int repeat_last_n = -1;
  float typical_p = 1;
  float xtc_probability = 0;
  float xtc_threshold = 0.1F;
  DryPenalty dry;
  int no_repeat_ngram_size = 0;
  int min_new_tokens = 0;
};

// Returns `defaults`, overridden by the fields that `given` sets. Throws if one of those is out of range.
Parameters resolve(const Sampling& given, Parameters defaults = {});

struct SampledToken {
  Token token;
  float logprob;
  LogSoftmax softmax;  // Of the model's raw logits, before penalties and temperature.
};

// One bit for each token id, set if the token may come next. An empty mask allows every token.
using TokenMask = std::span<const std::uint32_t>;

inline bool is_allowed(TokenMask mask, std::size_t token) {
  return mask.empty() || (mask[token / 32] >> token % 32 & 1U) != 0;
}

// Samples the tokens of one answer. It applies penalties, logit bias, bans, the mask, temperature, top-k,
// top-p, min-p and typical-p, in transformers' order, and then XTC. The random number depends only on the
// seed, the sample's index and the position.
class Sampler {
 public:
  Sampler(const Parameters& parameters, int sample, int vocabulary_size, std::span<const Token> prompt,
          const std::map<Token, float>& bias = {}, std::function<bool(Token)> is_dry_breaker = {},
          std::vector<Token> end_tokens = {});

  // Samples a token, and counts it for the penalties. It does not allocate.
  SampledToken next(std::span<const float> logits, int position, TokenMask allowed = {});

  // The two halves of next(), for a caller that may turn a token down. Each attempt has its own random
  // number.
  SampledToken propose(std::span<const float> logits, int position, TokenMask allowed, int attempt);
  void accept(Token token);

  // Applies all that comes before the temperature. The result lasts until the next call.
  std::span<const float> adjust(std::span<const float> logits, TokenMask allowed = {});

  // Takes a token that something else has chosen, as next() would have.
  SampledToken dictate(std::span<const float> logits, Token token);

 private:
  static constexpr int kUnseen = -1;

  struct Candidate {
    float value;  // A logit at first, and then an unnormalised probability.
    Token token;
  };

  void count_token(Token token, int times);
  void ban_repeated_ngrams();
  bool is_too_early_to_end() const { return written_ < parameters_.min_new_tokens; }
  void gather_candidates(std::span<const float> logits, float max);
  void keep_nucleus(std::span<const float> logits, float max);
  void keep_typical();
  void exclude_top_choices();
  double total_weight() const;
  Token draw(std::span<const float> logits, float max, int position, int attempt);

  Parameters parameters_;
  int sample_;
  // For each token id, how often it occurs in the answer, or kUnseen if it occurs in neither the prompt nor
  // the answer. Empty if no penalty is set.
  std::vector<int> counts_;
  std::vector<Token> seen_;     // The distinct tokens of the prompt and the answer.
  std::vector<Token> history_;  // All their tokens, if a penalty needs their order.
  std::function<bool(Token)> is_dry_breaker_;
  std::vector<int> dry_lengths_;  // Scratch for DryPenalty. Empty if that is off.
  std::vector<Candidate> bias_;
  std::vector<Token> end_tokens_;
  int written_ = 0;
  std::vector<float> adjusted_;
  std::vector<Candidate> candidates_;
};

}  // namespace octavo::sampling
