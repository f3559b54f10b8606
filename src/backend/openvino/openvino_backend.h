#pragma once

#include <memory>

#include "backend/cpu/cpu_backend.h"
#include "backend/openvino/activation_ranges.h"
#include "backend/openvino/settings.h"
#include "model/model.h"

namespace octavo::openvino {

// Compiles the model, which may be a head. After that it reads only the embeddings for each layer from the
// model's files. `host` is for what the processor computes, and names a head's target.
//
// All code that needs OpenVINO is in module/, a shared library that this function opens. So a program runs on
// the CPU backend without OpenVINO.
std::unique_ptr<backend::Backend> make_backend(const model::Model& model, const Settings& settings,
                                               const cpu::Settings& host);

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
void export_graphs(const model::Model& model, const Settings& settings, const cpu::Settings& host,
                   int context, const GraphVisitor& visit);

// What the graphs are built from.
struct PreparedModel {
  PreparedModel(const model::Model& source, const Settings& settings, const cpu::Settings& host);

  ActivationRanges ranges;
  model::Model model;  // With `weights` q4, it is calibrated.
};

// The module's exports.
extern "C" void octavo_export_openvino_graphs(const PreparedModel& prepared, const Settings& settings,
                                              int context, const GraphVisitor& visit);
extern "C" void octavo_make_openvino_backend(const PreparedModel& prepared, const Settings& settings,
                                             const cpu::Settings& host,
                                             std::unique_ptr<backend::Backend>& made);

}  // namespace octavo::openvino
