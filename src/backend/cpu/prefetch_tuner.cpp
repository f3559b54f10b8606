#include "backend/cpu/prefetch_tuner.h"

#include <algorithm>
#include <numeric>

#include "base/math.h"

namespace octavo::cpu {

void PrefetchTuner::observe_layer(int layer, double ms) {
  if (passes_ == kTrialPasses) return;
  if (layer == 0) {
    in_pass_ = {};
    layers_in_pass_ = {};
  }
  constexpr double kShortestMs = 1e-6;
  in_pass_[trial_of(layer)] += base::math::log(std::max(ms, kShortestMs));
  ++layers_in_pass_[trial_of(layer)];
}

void PrefetchTuner::end_pass() {
  if (passes_ == kTrialPasses) return;
  const double mean = std::reduce(in_pass_.begin(), in_pass_.end()) /
                      std::reduce(layers_in_pass_.begin(), layers_in_pass_.end());
  for (int way = 0; way < kWayCount; ++way) totals_[way] += in_pass_[way] - mean * layers_in_pass_[way];
  // Layers differ, so the totals are comparable only when each way has had each layer.
  if (++passes_ % kWayCount == 0)
    best_ = static_cast<int>(std::ranges::min_element(totals_) - totals_.begin());
}

}  // namespace octavo::cpu
