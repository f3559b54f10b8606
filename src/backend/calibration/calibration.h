#pragma once

#include "backend/cpu/cpu_backend.h"

// Quantises a model to 4 bits with knowledge of what its matrices are multiplied by. docs/models.md has the
// method.
namespace octavo::calibration {

// Which weights share a scale. An NPU is fast only with one scale for each row.
enum class Scales { by_block, by_row };

// Returns the model with the matrices of its mixers and dense MLPs in 4 bits, each with a rotation. A head,
// the experts, and matrices that have 4 bits already are left as they are. `host` gives the threads, the
// kernels and the weight cache, which keeps the result. The bits do not depend on the number of threads.
model::Model calibrate(const model::Model& model, Scales scales, const cpu::Settings& host);

}  // namespace octavo::calibration
