#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "octavo/generation.h"
#include "sampling/log_softmax.h"

namespace octavo::sampling {

// The values here apply where neither the request nor the model has one.
struct Parameters {
  float temperature = 0.7F;
  int top_k = 40;
  float top_p = 0.95F;
  float min_p = 0;
  float repetition_penalty = 1;
  float presence_penalty = 0;
  float frequency_penalty = 0;
  std::uint64_t seed = 0;
};

// `defaults` with the fields that `given` sets. Throws if one is out of range.
Parameters resolve(const Sampling& given, Parameters defaults = {});

struct Choice {
  Token token;
  float logprob;
  LogSoftmax softmax;  // of the logits as they were given
};

// A bit for each token that may come next. Empty allows all.
using TokenMask = std::span<const std::uint32_t>;

// Draws the tokens of one answer: penalties, bias, mask, temperature, top-k, top-p, min-p, in transformers'
// order. The random number depends on the seed, the sample and the position alone.
class Sampler {
 public:
  Sampler(const Parameters& parameters, int sample, int vocabulary_size, std::span<const Token> prompt,
          const std::map<Token, float>& bias = {});

  // Also counts the token for the penalties. It does not allocate.
  Choice next(std::span<const float> logits, int position, TokenMask allowed = {});

 private:
  struct Candidate {
    float value;  // a logit, and later a weight
    Token token;
  };

  void remember(Token token, int times);
  std::span<const float> adjust(std::span<const float> logits, TokenMask allowed);
  void gather_candidates(std::span<const float> logits, float max);
  Token draw(std::span<const float> logits, float max, int position);

  Parameters parameters_;
  int sample_;
  std::vector<int> counts_;  // by token: its uses in the answer, or -1 if it is not in the prompt either
  std::vector<Token> seen_;
  std::vector<Candidate> bias_;
  std::vector<float> adjusted_;
  std::vector<Candidate> candidates_;
};

}  // namespace octavo::sampling
