#pragma once

#include <array>

#include "backend/cpu/kernels/kernels.h"

namespace octavo::cpu {

// Finds out how this processor fetches weights fastest, which differs by a quarter between the ways. In the
// first forward passes the layers take turns at each way, so that a drift in the machine's speed favours
// none.
class PrefetchTuner {
 public:
  // Zen 4 is fastest with the first, or for one row of 8-bit weights with the second. Ice Lake is with the
  // last.
  static constexpr std::array<Prefetching, 4> kWays{
      {{.distance = 8192},
       {.distance = 2048},
       {.distance = kPrefetchWindow + 4096, .across_pages = true},
       {.distance = kPrefetchWindow + 4096, .across_pages = true, .into_l1 = true}}};
  static constexpr int kTrialPasses = 2 * kWays.size();

  // The fastest way so far.
  const Prefetching& best() const { return kWays[best_]; }

  // The way for a layer of a pass that is timed.
  const Prefetching& way_for(int layer) const {
    return passes_ < kTrialPasses ? kWays[trial_of(layer)] : best();
  }

  // A pass reports its layers in order, and may be abandoned.
  void observe_layer(int layer, double ms);
  void end_pass();

 private:
  static constexpr int kWayCount = kWays.size();

  int trial_of(int layer) const { return (passes_ + layer) % kWayCount; }

  int passes_ = 0;
  int best_ = 0;
  // By way. These sum the logarithms of times, and the totals are relative to each pass's mean.
  std::array<double, kWayCount> in_pass_{}, totals_{};
  std::array<int, kWayCount> layers_in_pass_{};
};

}  // namespace octavo::cpu
