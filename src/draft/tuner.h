#pragma once

#include <optional>

#include "draft/drafter.h"
#include "draft/step_costs.h"

namespace octavo::draft {

struct TreeShape {
  std::optional<int> tokens;  // set, nothing is tuned or learnt, and the drafts depend on the text alone
  int depth = 16;
};

// Decides how much to draft, for all of an engine's answers. A candidate is worth its row if its chance
// exceeds the tokens that the row's time yields on average.
class Tuner {
 public:
  explicit Tuner(TreeShape shape) : shape_(shape) {}

  const Odds& odds() const { return odds_; }

  // False while a drafter that costs more than it gains is resting. Else it readies the tree for the drafter.
  bool begin(TokenTree& tree, int most_depth);

  // How many of the ranked candidates to verify.
  int choose(std::span<const Candidate> ranked) const;

  // Of a step in which `answers` decoded and nothing else ran.
  void observe_step(int rows, int answers, double ms);

  // Of a candidate whose parent was right, whether or not it was verified.
  void observe_guess(const Candidate& candidate, bool hit);

  struct Round {
    int verified = 0;
    int accepted = 0;
    int drafter_passes = 0;
    double drafter_ms = 0;
    float best_chance = 0;  // of the likeliest candidate
  };
  void observe_round(const Round& round);

 private:
  // Of one answer's step with that many candidates, if the others do likewise; a plain step costs 1.
  double cost(int candidates) const { return costs_.of(answers_ * (1 + candidates)) / costs_.of(answers_); }
  double yield() const { return std::max(mean_tokens_ / mean_cost_, 1.0); }

  TreeShape shape_;
  Odds odds_;
  StepCosts costs_;
  int answers_ = 1;
  double mean_tokens_ = 1.3, mean_cost_ = 1;  // of recent rounds; hopeful at first
  double pass_cost_ = 0;                      // of the drafter's model
  double typical_odds_ = 0.75;                // that the best child of a right candidate is right too
  int resting_ = 0;
};

}  // namespace octavo::draft
