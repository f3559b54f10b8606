#include "draft/tuner.h"

namespace octavo::draft {
namespace {

constexpr double kRoundWeight = 1.0 / 16;
constexpr double kLeastOdds = 0.1;
constexpr double kProbingShare = 0.01;  // of the time, that a losing drafter may take to see if it wins again
constexpr double kCaution = 1.2;        // the best of several noisy estimates is too hopeful
constexpr int kStepsBeforeFewer = 8;
constexpr int kStepsBeforeOne = 40;
constexpr float kHopefulChance = 0.25F;
constexpr double kLongestRest = 256;

}  // namespace

bool Tuner::begin(TokenTree& tree, int most_depth) {
  const int most_tokens = shape_.tokens.value_or(kMaxDraftTokens);
  most_depth = std::min({most_depth, shape_.depth, most_tokens});
  const double bar = yield() * (pass_cost_ + cost(1) - 1) / typical_odds_;
  tree.restart(most_depth, shape_.tokens ? 0 : static_cast<float>(bar), most_tokens);
  resting_ = std::max(resting_ - 1, 0);
  return most_depth > 0 && resting_ == 0;
}

int Tuner::choose(std::span<const Candidate> ranked) const {
  const int most = std::min(static_cast<int>(ranked.size()), shape_.tokens.value_or(kMaxDraftTokens));
  if (shape_.tokens) return most;
  int best = 0;
  double best_surplus = 0;
  double tokens = 0;
  for (int count = 1; count <= most; ++count) {
    tokens += ranked[count - 1].chance;
    if (const double surplus = tokens - kCaution * yield() * (cost(count) - 1); surplus > best_surplus) {
      best = count;
      best_surplus = surplus;
    }
  }
  // Costs are learnt only where the size changes, so a size that has stood for long is tested against its
  // neighbour.
  if (best > 0 && costs_.steps_alike() >= kStepsBeforeFewer) return best - 1;
  const bool hopeful = most > 0 && ranked[0].chance > kHopefulChance;
  return best == 0 && hopeful && costs_.steps_alike() >= kStepsBeforeOne ? 1 : best;
}

void Tuner::observe_step(int rows, int answers, double ms) {
  answers_ = answers;
  costs_.observe(rows, ms);
}

void Tuner::observe_guess(const Candidate& candidate, bool hit) {
  if (!shape_.tokens) odds_.learn(candidate.estimate, hit);
}

void Tuner::observe_round(const Round& round) {
  if (shape_.tokens || costs_.unit_ms() == 0) return;
  if (round.drafter_passes > 0) {
    const double measured =
        round.drafter_ms * answers_ / (costs_.unit_ms() * costs_.of(answers_) * round.drafter_passes);
    // A pass that first catches up on a prompt is slow, and says little about the next.
    pass_cost_ += (std::min(measured, 2 * pass_cost_ + 0.2) - pass_cost_) * 0.25;
    typical_odds_ += (std::max<double>(round.best_chance, kLeastOdds) - typical_odds_) * kRoundWeight;
  }
  const double drafting = pass_cost_ * round.drafter_passes;
  mean_tokens_ += (1 + round.accepted - mean_tokens_) * kRoundWeight;
  mean_cost_ += (cost(round.verified) + drafting - mean_cost_) * kRoundWeight;
  const double loss = std::min(mean_cost_ - mean_tokens_, drafting);
  resting_ = static_cast<int>(std::clamp(loss / kProbingShare, 0.0, kLongestRest));
}

}  // namespace octavo::draft
