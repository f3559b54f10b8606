#include "backend/cpu/prefetch_tuner.h"

#include <gtest/gtest.h>

namespace octavo::cpu {
namespace {

// The layers differ tenfold and the machine's speed twofold, which is far more than the ways do.
TEST(PrefetchTuner, FindsTheFastestWayAmongUnequalLayersOnAMachineWhoseSpeedDrifts) {
  for (const int layers : {5, 8, 30}) {
    for (const Prefetching& fastest : PrefetchTuner::kWays) {
      PrefetchTuner tuner;
      tuner.observe_layer(0, 1000);  // This pass is abandoned.
      for (int pass = 0; pass < PrefetchTuner::kTrialPasses; ++pass) {
        for (int layer = 0; layer < layers; ++layer) {
          const double usual_ms = (layer % 4 == 3 ? 10 : 1) * (pass % 3 == 0 ? 2 : 1);
          tuner.observe_layer(layer, usual_ms * (&tuner.way_for(layer) == &fastest ? 0.95 : 1));
        }
        tuner.end_pass();
      }
      for (int layer = 0; layer < layers; ++layer) EXPECT_EQ(&tuner.way_for(layer), &fastest) << layers;
    }
  }
}

}  // namespace
}  // namespace octavo::cpu
