#pragma once

#include <memory>

#include "backend/backend.h"
#include "backend/openvino/settings.h"
#include "model/model.h"

namespace octavo::openvino {

// Compiles the model, which may be a head, and keeps its storage. All that needs OpenVINO lies in module/, a
// shared library that is opened here: so a program starts, and runs on the CPU backend, without it.
std::unique_ptr<backend::Backend> make_backend(const model::Model& model, const Settings& settings);

// The module's one export.
extern "C" void octavo_make_openvino_backend(const model::Model& model, const Settings& settings,
                                             std::unique_ptr<backend::Backend>& made);

}  // namespace octavo::openvino
