#pragma once

#include <algorithm>
#include <array>
#include <cmath>

namespace octavo::draft {

// Maps a drafter's own probability for a token to the rate at which such drafts have lately been accepted.
class Calibration {
 public:
  float acceptance(float probability) const {
    const Counts& counts = bins_[bin(probability)];
    return std::min(expectation(probability) * (counts.accepted + kPrior) / (counts.expected + kPrior), 1.0F);
  }

  void observe(float probability, bool accepted) {
    Counts& counts = bins_[bin(probability)];
    const float decay = 1 - expectation(probability) / kMemory;
    counts.accepted = counts.accepted * decay + (accepted ? 1.0F : 0.0F);
    counts.expected = counts.expected * decay + expectation(probability);
  }

 private:
  // Most candidates of a tree are unlikely, so the bins are narrower there.
  static constexpr int kBins = 12;
  // These two count expected acceptances: for the drafter's own probability, and for how long a bin
  // remembers.
  static constexpr float kPrior = 2, kMemory = 50;

  struct Counts {
    float accepted = 0;
    float expected = 0;
  };

  static float expectation(float probability) { return std::max(probability, 0.004F); }
  static int bin(float probability) {
    return std::min(static_cast<int>(std::sqrt(probability) * kBins), kBins - 1);
  }

  std::array<Counts, kBins> bins_;
};

}  // namespace octavo::draft
