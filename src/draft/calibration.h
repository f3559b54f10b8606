#pragma once

#include <algorithm>
#include <array>

namespace octavo::draft {

// Maps a drafter's own probability for a token to the rate at which such drafts have lately been accepted.
class Calibration {
 public:
  float acceptance(float probability) const {
    const Counts& counts = bins_[bin(probability)];
    return (counts.accepted + kPriorWeight * probability) / (counts.drafted + kPriorWeight);
  }

  void observe(float probability, bool accepted) {
    Counts& counts = bins_[bin(probability)];
    counts.accepted = counts.accepted * kDecay + (accepted ? 1.0F : 0.0F);
    counts.drafted = counts.drafted * kDecay + 1;
  }

 private:
  static constexpr int kBins = 12;
  static constexpr float kPriorWeight = 3;  // The drafter's own probability counts as this many observations.
  static constexpr float kDecay = 0.985F;

  struct Counts {
    float accepted = 0;
    float drafted = 0;
  };

  static int bin(float probability) { return std::min(static_cast<int>(probability * kBins), kBins - 1); }

  std::array<Counts, kBins> bins_;
};

}  // namespace octavo::draft
