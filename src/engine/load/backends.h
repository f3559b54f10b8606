#pragma once

#include <memory>

#include "backend/backend.h"
#include "engine/load/settings.h"
#include "model/model.h"

namespace octavo::engine {

// The backend that the settings choose. `model` may be a head, and need not outlive it.
std::unique_ptr<backend::Backend> make_backend(const model::Model& model, const Settings& settings);

}  // namespace octavo::engine
