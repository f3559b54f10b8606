#pragma once

#include "cli/arguments.h"

namespace octavo::cli {

// In tokens per second, or 0 for a stage that was skipped.
struct Speed {
  double prefill, decode;
};

// Takes the median of several runs on random tokens.
Speed measure_speed(Engine& engine, const Arguments::Bench& given);

}  // namespace octavo::cli
