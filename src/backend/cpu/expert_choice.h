#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "model/spec.h"

namespace octavo::cpu {

// `count` is a multiple of kBlockColumns.
void apply_sigmoid(const Kernels& kernels, float* values, int count);

// Replaces one row of the router's scores with each expert's share, and puts the chosen experts first in
// `ranking`, in ascending order. `scores` must have room for its padding.
void choose_experts(const Kernels& kernels, const model::Experts& experts, const float* biases, float* scores,
                    int* ranking);

}  // namespace octavo::cpu
