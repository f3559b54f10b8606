#pragma once

#include <memory>

#include "backend/backend.h"
#include "backend/openvino/settings.h"
#include "model/model.h"

namespace octavo::openvino {

// Compiles the model, which may be an EAGLE-3 head, and keeps its storage alive. All code that needs OpenVINO
// is in module/, a shared library that this function opens. So a program runs on the CPU backend without
// OpenVINO.
std::unique_ptr<backend::Backend> make_backend(const model::Model& model, const Settings& settings);

// The module's one export.
extern "C" void octavo_make_openvino_backend(const model::Model& model, const Settings& settings,
                                             std::unique_ptr<backend::Backend>& made);

}  // namespace octavo::openvino
