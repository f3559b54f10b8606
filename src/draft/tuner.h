#pragma once

#include <optional>

#include "draft/drafter.h"
#include "draft/step_costs.h"

namespace octavo::draft {

struct TreeShape {
  std::optional<int> tokens;  // If this is set, nothing is tuned, and the drafts depend on the text alone.
  int depth = options::kTable.draft_depth.default_value();
};

// Decides how much to draft, for all of an engine's answers. A candidate is verified if the probability that
// it is accepted exceeds the tokens that the time of its row yields on average.
class Tuner {
 public:
  // One answer's draft, and its verification.
  struct Round {
    int verified = 0;
    int accepted = 0;
    int drafter_passes = 0;
    double drafter_ms = 0;
    float best_acceptance = 0;  // That of the likeliest candidate.
  };

  explicit Tuner(TreeShape shape) : shape_(shape) {}

  const Calibration& calibration() const { return calibration_; }

  // Empties the tree, and says whether to run the drafter. One that costs more than it gains runs only now
  // and then.
  bool begin(TokenTree& tree, int max_depth);

  // How many of the ranked candidates to verify.
  int choose(std::span<const Candidate> ranked) const;

  // Learns from a step in which `answers` decoded and nothing else ran.
  void observe_step(int rows, int answers, double ms);

  // Learns from a candidate whose parent was accepted, whether or not it was itself verified.
  void observe_candidate(const Candidate& candidate, bool was_sampled);

  void observe_round(const Round& round);

 private:
  // The cost of a step in which every answer verifies that many candidates. A step without any costs 1.
  double cost(int candidates) const { return costs_.of(answers_ * (1 + candidates)) / costs_.of(answers_); }
  double tokens_per_cost() const { return std::max(mean_tokens_ / mean_cost_, 1.0); }

  TreeShape shape_;
  Calibration calibration_;
  StepCosts costs_;
  int answers_ = 1;
  int rounds_to_skip_ = 0;

  // Moving averages over recent rounds. They start optimistic, so that the drafter gets tried.
  double mean_tokens_ = 1.3;
  double mean_cost_ = 1;
  double mean_pass_cost_ = 0;  // The cost of one forward pass of the drafter.
  double mean_best_acceptance_ = 0.75;
};

}  // namespace octavo::draft
