#pragma once

#include <memory>

#include "backend/backend.h"
#include "backend/openvino/settings.h"
#include "model/model.h"

namespace octavo::openvino {

// Compiles the model, which may be an EAGLE-3 head. After that it does not read the model's files. All code
// that needs OpenVINO is in module/, a shared library that this function opens. So a program runs on the CPU
// backend without OpenVINO.
std::unique_ptr<backend::Backend> make_backend(const model::Model& model, const Settings& settings);

// A graph that export_graphs has made. docs/openvino.md explains the fields.
struct ExportedGraph {
  std::string name;
  backend::Stage stage;
  int rows;
  std::optional<std::int64_t> tier;
  int calls_per_step;
  Properties properties;
  // Writes the graph to an .xml file, and its constants to the .bin file beside it.
  std::function<void(const std::filesystem::path&)> save;
};

using GraphVisitor = std::function<void(const ExportedGraph&)>;

// Builds each graph that one sequence of up to `context` tokens could need. It needs no device.
void export_graphs(const model::Model& model, const Settings& settings, int context,
                   const GraphVisitor& visit);

// The module's exports.
extern "C" void octavo_export_openvino_graphs(const model::Model& model, const Settings& settings,
                                              int context, const GraphVisitor& visit);
extern "C" void octavo_make_openvino_backend(const model::Model& model, const Settings& settings,
                                             std::unique_ptr<backend::Backend>& made);

}  // namespace octavo::openvino
