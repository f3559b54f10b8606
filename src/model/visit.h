#pragma once

#include <functional>

#include "base/digest.h"
#include "model/model.h"

namespace octavo::model {

// Each matrix that the model multiplies by, so not its embedding.
void for_each_matrix(const Model& model, const std::function<void(const Matrix&)>& visit);

// Adds all that the model's results depend on. It reads every weight.
void add_to(base::Hasher& hasher, const Model& model);

}  // namespace octavo::model
