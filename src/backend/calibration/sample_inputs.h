#pragma once

#include <map>

#include "backend/calibration/input_moments.h"

namespace octavo::calibration {

// An input is named by the first matrix that reads it: Q, a recurrent mixer's input, a mixer's output, up or
// down.
using MomentsByInput = std::map<model::WeightId, InputMoments>;

// Lets the model write some texts of its own, from a fixed seed, and adds what those inputs were to
// `moments`. So no text has to be shipped, and none favours a language.
void sample_inputs(const model::Model& model, const cpu::Kernels& kernels, base::ThreadPool& pool,
                   MomentsByInput& moments, const std::function<void(double share)>& on_progress);

}  // namespace octavo::calibration
