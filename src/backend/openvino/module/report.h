#pragma once

#include <string>

#include "backend/openvino/module/program.h"
#include "backend/openvino/placed_cache.h"

namespace octavo::openvino {

struct StageView {
  const Compiler& compiler;
  const Program& program;
};

// What Backend::report returns.
std::string report(const StageView& prefill, const StageView& generate, const PlacedCache& cache,
                   const Settings& settings);

}  // namespace octavo::openvino
