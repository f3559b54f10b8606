#pragma once

#include <algorithm>
#include <array>

namespace octavo::draft {

// How often a drafter has lately been right when it gave about a certain estimate.
class Odds {
 public:
  float chance(float estimate) const {
    const Tally& tally = tallies_[band(estimate)];
    return (tally.hits + kTrust * estimate) / (tally.tries + kTrust);
  }

  void learn(float estimate, bool hit) {
    Tally& tally = tallies_[band(estimate)];
    tally.hits = tally.hits * kMemory + (hit ? 1.0F : 0.0F);
    tally.tries = tally.tries * kMemory + 1;
  }

 private:
  static constexpr int kBands = 12;
  static constexpr float kTrust = 3;  // the estimate counts as this many tries
  static constexpr float kMemory = 0.985F;

  struct Tally {
    float hits = 0, tries = 0;
  };

  static int band(float estimate) { return std::min(static_cast<int>(estimate * kBands), kBands - 1); }

  std::array<Tally, kBands> tallies_;
};

}  // namespace octavo::draft
