#include "sampling/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "base/math.h"
#include "options/sampling.h"
#include "sampling/top_k.h"

namespace octavo::sampling {
namespace {

// A token is never sampled if its log probability is this far below the best one's. A million such tokens
// together have a probability of 1e-7.
constexpr float kNegligibleLogRatio = -30;

constexpr std::size_t kReservedHistory = std::size_t{1} << 16U;  // Only a longer answer allocates.

// SplitMix64's finaliser.
std::uint64_t scramble(std::uint64_t bits) {
  bits += 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

// A counter-based random number in [0, 1).
double uniform(std::uint64_t seed, int sample, int position, std::uint64_t attempt) {
  return static_cast<double>(scramble(scramble(scramble(seed) + sample) + position + (attempt << 32U)) >>
                             11U) *
         0x1p-53;
}

constexpr auto kMoreLikely = [](const auto& a, const auto& b) {
  return a.value > b.value || (a.value == b.value && a.token < b.token);
};

}  // namespace

Parameters resolve(const Sampling& given, Parameters defaults) {
  options::check_sampling(given);
  defaults.temperature = given.temperature.value_or(defaults.temperature);
  defaults.top_k = given.top_k.value_or(defaults.top_k);
  defaults.top_p = given.top_p.value_or(defaults.top_p);
  defaults.min_p = given.min_p.value_or(defaults.min_p);
  defaults.repetition_penalty = given.repetition_penalty.value_or(defaults.repetition_penalty);
  defaults.presence_penalty = given.presence_penalty.value_or(defaults.presence_penalty);
  defaults.frequency_penalty = given.frequency_penalty.value_or(defaults.frequency_penalty);
  defaults.seed = given.seed.value_or(defaults.seed);
  defaults.repeat_last_n = given.repeat_last_n.value_or(defaults.repeat_last_n);
  defaults.typical_p = given.typical_p.value_or(defaults.typical_p);
  defaults.xtc_probability = given.xtc_probability.value_or(defaults.xtc_probability);
  defaults.xtc_threshold = given.xtc_threshold.value_or(defaults.xtc_threshold);
  DryPenalty& dry = defaults.dry;
  dry.multiplier = given.dry_multiplier.value_or(dry.multiplier);
  dry.base = given.dry_base.value_or(dry.base);
  dry.allowed_length = std::max(given.dry_allowed_length.value_or(dry.allowed_length), 1);
  dry.last_n = given.dry_penalty_last_n.value_or(dry.last_n);
  defaults.no_repeat_ngram_size = given.no_repeat_ngram_size.value_or(defaults.no_repeat_ngram_size);
  defaults.min_new_tokens = given.min_new_tokens.value_or(defaults.min_new_tokens);
  return defaults;
}

Sampler::Sampler(const Parameters& parameters, int sample, int vocabulary_size, std::span<const Token> prompt,
                 const std::map<Token, float>& bias, std::function<bool(Token)> is_dry_breaker,
                 std::vector<Token> end_tokens)
    : parameters_(parameters),
      sample_(sample),
      is_dry_breaker_(std::move(is_dry_breaker)),
      end_tokens_(std::move(end_tokens)) {
  std::erase_if(end_tokens_, [&](Token token) { return token < 0 || token >= vocabulary_size; });
  for (const auto& [token, value] : bias) {
    if (token < 0 || token >= vocabulary_size) {
      fail(ErrorKind::invalid_argument, "logit_bias names token {}, but the model's are 0 to {}", token,
           vocabulary_size - 1);
    }
    if (!(std::abs(value) <= kMaxLogitBias))
      fail(ErrorKind::invalid_argument, "a logit_bias is {0}, but must be from -{1} to {1}", value,
           kMaxLogitBias);
    bias_.push_back({value, token});
  }
  adjusted_.reserve(vocabulary_size);
  if (parameters.temperature > 0) candidates_.reserve(vocabulary_size);
  if (parameters.dry.multiplier > 0 && parameters.dry.base >= 1) dry_lengths_.resize(vocabulary_size);
  const bool needs_order = !dry_lengths_.empty() || parameters.no_repeat_ngram_size > 0;
  if (parameters.repetition_penalty == 1 && parameters.presence_penalty == 0 &&
      parameters.frequency_penalty == 0 && !needs_order) {
    return;
  }
  counts_.assign(vocabulary_size, kUnseen);
  seen_.reserve(vocabulary_size);
  if (parameters.repeat_last_n >= 0 || needs_order) history_.reserve(prompt.size() + kReservedHistory);
  for (const Token token : prompt) count_token(token, 0);
}

void Sampler::count_token(Token token, int times) {
  if (counts_.empty()) return;
  if (history_.capacity() > 0) history_.push_back(token);
  if (counts_[token] == kUnseen) seen_.push_back(token);
  counts_[token] = std::max(counts_[token], 0) + times;
}

void Sampler::accept(Token token) {
  count_token(token, 1);
  ++written_;
}

void Sampler::ban_repeated_ngrams() {
  const std::size_t size = parameters_.no_repeat_ngram_size;
  if (size == 0 || history_.size() < size) return;
  const std::span<const Token> history = history_, start = history.last(size - 1);
  for (std::size_t first = 0; first + size <= history.size(); ++first) {
    if (std::ranges::equal(history.subspan(first, size - 1), start))
      adjusted_[history[first + size - 1]] = kBannedLogit;
  }
}

std::span<const float> Sampler::adjust(std::span<const float> logits, TokenMask allowed) {
  adjusted_.assign(logits.begin(), logits.end());
  const float penalty = parameters_.repetition_penalty;
  const int window = parameters_.repeat_last_n;
  for (const Token token : window < 0 ? std::span<const Token>(seen_) : last_tokens(history_, window))
    adjusted_[token] = logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty;
  for (const Token token : seen_) {
    if (counts_[token] == 0) continue;
    adjusted_[token] -=
        parameters_.presence_penalty + parameters_.frequency_penalty * static_cast<float>(counts_[token]);
  }
  if (!dry_lengths_.empty()) parameters_.dry.apply(history_, is_dry_breaker_, dry_lengths_, adjusted_);
  for (const auto& [value, token] : bias_) adjusted_[token] += value;
  ban_repeated_ngrams();
  if (is_too_early_to_end()) {
    for (const Token token : end_tokens_) adjusted_[token] = kBannedLogit;
  }
  for (std::size_t token = 0; !allowed.empty() && token < logits.size(); ++token) {
    if (!is_allowed(allowed, token)) adjusted_[token] = -std::numeric_limits<float>::infinity();
  }
  return adjusted_;
}

// Selects the top-k tokens in one pass. Whenever there are 2 * top_k candidates, it drops the worse half and
// raises the threshold.
void Sampler::gather_candidates(std::span<const float> logits, float max) {
  const std::size_t keep = parameters_.top_k > 0 ? parameters_.top_k : logits.size();
  float threshold = max + kNegligibleLogRatio * parameters_.temperature;
  const auto keep_top_k = [&] {
    std::ranges::nth_element(candidates_, candidates_.begin() + static_cast<std::ptrdiff_t>(keep - 1),
                             kMoreLikely);
    candidates_.resize(keep);
    threshold = candidates_.back().value;
  };
  candidates_.clear();
  for_each_reaching(logits, threshold, [&](Token token) {
    if (logits[token] < threshold) return;
    candidates_.push_back({logits[token], token});
    if (candidates_.size() == 2 * keep) keep_top_k();
  });
  if (candidates_.size() > keep) keep_top_k();
  // Sort, because the order that nth_element leaves differs between standard libraries.
  if (keep < logits.size()) std::ranges::sort(candidates_, kMoreLikely);
}

// Leaves the candidates that pass top-k, top-p and min-p, with their weights.
void Sampler::keep_nucleus(std::span<const float> logits, float max) {
  gather_candidates(logits, max);
  double total = 0;
  for (Candidate& candidate : candidates_) {
    candidate.value = base::math::exp_float((candidate.value - max) / parameters_.temperature);
    total += candidate.value;
  }
  // Drop the tokens below min-p, and those too small to matter for top-p: even a whole vocabulary of them
  // would weigh less than the share that top-p cuts off. That leaves fewer to sort.
  const double bound = std::max<double>(parameters_.min_p,
                                        (1 - parameters_.top_p) * total / static_cast<double>(logits.size()));
  std::erase_if(candidates_,
                [&](const Candidate& candidate) { return candidate.value < std::min(bound, 1.0); });
  if (parameters_.top_p < 1) std::ranges::sort(candidates_, kMoreLikely);

  double kept = 0;
  std::size_t count = 0;
  while (count < candidates_.size() && (count == 0 || kept < parameters_.top_p * total)) {
    kept += candidates_[count++].value;
  }
  candidates_.resize(count);
}

double Sampler::total_weight() const {
  double total = 0;
  for (const Candidate& candidate : candidates_) total += candidate.value;
  return total;
}

// A token is typical if its log probability is near the expected one.
void Sampler::keep_typical() {
  const double total = total_weight();
  double expected = 0;
  for (const Candidate& candidate : candidates_)
    expected += candidate.value * base::math::log(candidate.value) / total;
  std::ranges::sort(candidates_, {}, [&](const Candidate& candidate) {
    return std::pair(std::abs(base::math::log(candidate.value) - expected), candidate.token);
  });
  std::size_t count = 0;
  for (double kept = 0; count < candidates_.size() && kept <= parameters_.typical_p * total; ++count)
    kept += candidates_[count].value;
  candidates_.resize(count);
}

// XTC: of the tokens that reach the threshold, only the least likely stays.
void Sampler::exclude_top_choices() {
  const double threshold = parameters_.xtc_threshold * total_weight();
  std::ranges::sort(candidates_, kMoreLikely);
  const auto above =
      std::ranges::count_if(candidates_, [&](const Candidate& one) { return one.value >= threshold; });
  if (above > 1) candidates_.erase(candidates_.begin(), candidates_.begin() + above - 1);
}

Token Sampler::draw(std::span<const float> logits, float max, int position, int attempt) {
  keep_nucleus(logits, max);
  if (parameters_.typical_p < 1) keep_typical();
  if (uniform(~parameters_.seed, sample_, position, attempt) < parameters_.xtc_probability)
    exclude_top_choices();
  double point = uniform(parameters_.seed, sample_, position, attempt) * total_weight();
  for (const Candidate& candidate : candidates_) {
    point -= candidate.value;
    if (point < 0) return candidate.token;
  }
  return candidates_.back().token;
}

SampledToken Sampler::dictate(std::span<const float> logits, Token token) {
  const LogSoftmax softmax(logits);
  accept(token);
  return {token, softmax.logprob(logits[token]), softmax};
}

SampledToken Sampler::next(std::span<const float> logits, int position, TokenMask allowed) {
  const SampledToken choice = propose(logits, position, allowed, 0);
  accept(choice.token);
  return choice;
}

SampledToken Sampler::propose(std::span<const float> logits, int position, TokenMask allowed, int attempt) {
  const LogSoftmax softmax(logits);
  const bool unadjusted = counts_.empty() && bias_.empty() && allowed.empty() && !is_too_early_to_end();
  const std::span<const float> adjusted = unadjusted ? logits : adjust(logits, allowed);
  const float max = unadjusted ? softmax.max : std::ranges::max(adjusted);
  const Token token = parameters_.temperature > 0
                          ? draw(adjusted, max, position, attempt)
                          : static_cast<Token>(std::ranges::find(adjusted, max) - adjusted.begin());
  return {token, softmax.logprob(logits[token]), softmax};
}

}  // namespace octavo::sampling
