#pragma once

#include <memory>

#include "backend/backend.h"
#include "engine/load/settings.h"
#include "model/model.h"

namespace octavo::engine {

// Makes the backend that the settings choose. `model` may be an EAGLE-3 head, and need not outlive the
// backend.
std::unique_ptr<backend::Backend> make_backend(const model::Model& model, const Settings& settings);

}  // namespace octavo::engine
