#pragma once

#include <openvino/runtime/compiled_model.hpp>
#include <openvino/runtime/core.hpp>

#include "backend/openvino/graph_cache.h"
#include "backend/openvino/module/graph.h"
#include "backend/openvino/settings.h"
#include "base/fail.h"

namespace octavo::openvino {

// Counts the graphs of a start for Settings::on_compile. Later graphs are not reported.
struct CompileProgress {
  void report() const;

  std::function<void(int done, int total)> callback;
  int done = 0, total = 0;
};

// Compiles one stage's graphs, for its device and with its properties.
class Compiler {
 public:
  // What both stages share. It must outlive them.
  struct Shared {
    ov::Core core;  // A GPU shares memory only among the graphs of one core.
    CompileProgress progress;
    base::Digest model{};                              // Of the spec and the weights.
    std::function<void(ov::Model&)> before_compiling;  // For tests.
  };

  // It refuses a device that is not present, and a property that would have no effect.
  Compiler(Shared& shared, std::string stage_name, const StageSettings& stage, const Settings& settings);

  ov::CompiledModel compile(const Graph& graph);

  const StageSettings& stage() const { return stage_; }
  const Properties& properties() const { return properties_; }
  const std::string& device_name() const { return device_name_; }
  int graphs() const { return graphs_; }
  int graphs_from_disk() const { return graphs_from_disk_; }

 private:
  Shared& shared_;
  ov::Core core_;  // With NPUW a stage has its own, because it sets a device's default properties.
  std::string stage_name_;
  StageSettings stage_;
  Properties properties_;
  std::string device_name_;
  std::optional<GraphCache> cache_;
  int graphs_ = 0, graphs_from_disk_ = 0;
};

// Writes an .xml file, and the constants to the .bin file beside it.
void save_graph(const Graph& graph, const std::filesystem::path& path);

// Returns nothing if the compiled model does not report the property.
std::optional<std::string> read_property(const ov::CompiledModel& model, const std::string& name);

// OpenVINO's message on one line, without the list of its own source files.
std::string cause_of(const std::exception& error);

template <class Work>
auto translating_errors(const Work& work) {
  try {
    return work();
  } catch (const ov::Exception& error) {
    fail(ErrorKind::internal, "OpenVINO failed: {}; try another device, or backend cpu", cause_of(error));
  }
}

}  // namespace octavo::openvino
