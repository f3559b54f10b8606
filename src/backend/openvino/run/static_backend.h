#pragma once

#include "backend/openvino/graph/graph.h"
#include "backend/openvino/openvino_backend.h"

namespace octavo::openvino {

// An encoder gets a backend of its own kind. Tests may change each graph of a decoder before it is compiled.
std::unique_ptr<backend::Backend> make_static_backend(
    const PreparedModel& prepared, const Settings& settings, const cpu::Settings& host,
    const std::function<void(Graph&)>& before_compiling = {});

}  // namespace octavo::openvino
