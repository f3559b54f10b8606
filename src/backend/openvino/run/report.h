#pragma once

#include <array>
#include <mutex>
#include <string>

#include "backend/openvino/run/program.h"
#include "formats/json.h"

namespace octavo::openvino {

struct StageView {
  const Compiler& compiler;
  const Program& program;
};

// What Backend::report returns. The thread that runs the graphs publishes copies of their state here, so that
// other threads can read it meanwhile. `cache` and `memory` must outlive it.
class Report {
 public:
  Report(const StageView& prefill, const StageView& generate, const KvCache& cache,
         const DeviceMemory& memory, const Settings& settings);

  void publish(backend::Stage stage, const StageView& view);

  // Any thread may call it at any time.
  std::string json() const;

 private:
  struct StageState {
    int rows = 0;
    std::set<int> tier_places;
    int last_places = 0;
    int graphs = 0, graphs_from_disk = 0;
    std::map<std::string, double> profile;
  };

  const KvCache& cache_;
  const DeviceMemory& memory_;
  Token pad_token_;
  // These are by backend::Stage. The first two never change.
  std::array<formats::OrderedJson, 2> descriptions_;
  std::array<bool, 2> is_profiled_{};
  std::array<StageState, 2> states_;
  mutable std::mutex states_mutex_;
};

}  // namespace octavo::openvino
