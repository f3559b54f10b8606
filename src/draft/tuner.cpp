#include "draft/tuner.h"

namespace octavo::draft {
namespace {

constexpr double kRoundLearningRate = 1.0 / 16;
constexpr double kPassLearningRate = 0.25;
constexpr double kMinBestAcceptance = 0.1;
constexpr double kCostMargin = 1.2;  // The best of several noisy estimates is too optimistic.

// A drafter that loses time may still use this share of it, to find out whether it gains again.
constexpr double kExplorationShare = 0.01;
constexpr double kMaxSkippedRounds = 256;

// Costs are learnt only when the size of a step changes, so after this many equal steps another size is
// tried.
constexpr int kStepsBeforeTryingFewer = 8;
constexpr int kStepsBeforeTryingOne = 40;
constexpr float kMinAcceptanceToTry = 0.25F;

// A pass that first prefills the prompt is slow, and says little about the next. So a measured cost counts as
// at most twice the average, plus this.
constexpr double kMaxPassCostJump = 0.2;

}  // namespace

bool Tuner::begin(TokenTree& tree, int max_depth) {
  const int max_tokens = shape_.tokens.value_or(kMaxDraftTokens);
  max_depth = std::min({max_depth, shape_.depth, max_tokens});
  // Expanding a candidate costs a pass of the drafter and one more row, and gains at best its likeliest
  // child.
  const double min_acceptance = tokens_per_cost() * (mean_pass_cost_ + cost(1) - 1) / mean_best_acceptance_;
  tree.restart(max_depth, shape_.tokens ? 0 : static_cast<float>(min_acceptance), max_tokens);
  rounds_to_skip_ = std::max(rounds_to_skip_ - 1, 0);
  return max_depth > 0 && rounds_to_skip_ == 0;
}

int Tuner::choose(std::span<const Candidate> ranked) const {
  const int available = std::min(static_cast<int>(ranked.size()), shape_.tokens.value_or(kMaxDraftTokens));
  if (shape_.tokens) return available;
  int best = 0;
  double best_gain = 0;
  double expected_tokens = 0;
  for (int count = 1; count <= available; ++count) {
    expected_tokens += ranked[count - 1].acceptance;
    const double gain = expected_tokens - kCostMargin * tokens_per_cost() * (cost(count) - 1);
    if (gain > best_gain) {
      best = count;
      best_gain = gain;
    }
  }
  if (best > 0) return costs_.steps_of_same_size() >= kStepsBeforeTryingFewer ? best - 1 : best;
  const bool is_worth_trying = available > 0 && ranked[0].acceptance > kMinAcceptanceToTry;
  return is_worth_trying && costs_.steps_of_same_size() >= kStepsBeforeTryingOne ? 1 : 0;
}

void Tuner::observe_step(int rows, int answers, double ms) {
  answers_ = answers;
  costs_.observe(rows, ms);
}

void Tuner::observe_candidate(const Candidate& candidate, bool was_sampled) {
  if (!shape_.tokens) calibration_.observe(candidate.probability, was_sampled);
}

void Tuner::observe_round(const Round& round) {
  if (shape_.tokens || costs_.one_row_ms() == 0) return;
  if (round.drafter_passes > 0) {
    const double pass_cost =
        round.drafter_ms * answers_ / (costs_.one_row_ms() * costs_.of(answers_) * round.drafter_passes);
    mean_pass_cost_ +=
        (std::min(pass_cost, 2 * mean_pass_cost_ + kMaxPassCostJump) - mean_pass_cost_) * kPassLearningRate;
    mean_best_acceptance_ +=
        (std::max<double>(round.best_acceptance, kMinBestAcceptance) - mean_best_acceptance_) *
        kRoundLearningRate;
  }
  const double drafting_cost = mean_pass_cost_ * round.drafter_passes;
  mean_tokens_ += (1 + round.accepted - mean_tokens_) * kRoundLearningRate;
  mean_cost_ += (cost(round.verified) + drafting_cost - mean_cost_) * kRoundLearningRate;
  const double loss = std::min(mean_cost_ - mean_tokens_, drafting_cost);
  rounds_to_skip_ = static_cast<int>(std::clamp(loss / kExplorationShare, 0.0, kMaxSkippedRounds));
}

}  // namespace octavo::draft
