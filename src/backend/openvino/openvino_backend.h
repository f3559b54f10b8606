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
// It opens OpenVINO, so a program runs on the CPU backend without it.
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

// Builds each graph that one sequence of up to `context` tokens could need. It needs neither a device nor
// OpenVINO.
void export_graphs(const model::Model& model, const Settings& settings, const cpu::Settings& host,
                   int context, const GraphVisitor& visit);

// What the graphs are built from.
struct PreparedModel {
  PreparedModel(const model::Model& source, const Settings& settings, const cpu::Settings& host);

  ActivationRanges ranges;
  model::Model model;  // With `weights` q4, it is calibrated.
};

}  // namespace octavo::openvino
