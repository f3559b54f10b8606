#pragma once

#include "backend/openvino/api/core.h"
#include "backend/openvino/graph/graph.h"
#include "backend/openvino/graph_cache.h"
#include "backend/openvino/settings.h"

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
    Core core;  // A GPU shares memory only among the graphs of one core.
    CompileProgress progress;
    base::Digest model{};                          // Of the spec and the weights.
    std::function<void(Graph&)> before_compiling;  // For tests.
  };

  // It refuses a device that is not present, and a property that would have no effect.
  Compiler(Shared& shared, std::string stage_name, const StageSettings& stage, const Settings& settings);

  CompiledModel compile(Graph graph);

  const StageSettings& stage() const { return stage_; }
  const Properties& properties() const { return properties_; }
  const std::string& device_name() const { return device_name_; }
  int graphs() const { return graphs_; }
  int graphs_from_disk() const { return graphs_from_disk_; }

 private:
  CompiledModel compile_in_place(const Graph& graph, const Properties& properties);
  CompiledModel compile_copy(Graph graph, const Properties& properties);

  Shared& shared_;
  Core core_;  // With NPUW a stage has its own, because it sets a device's default properties.
  std::string stage_name_;
  StageSettings stage_;
  Properties properties_;
  std::string device_name_;
  std::optional<GraphCache> cache_;
  int graphs_ = 0, graphs_from_disk_ = 0;
};

}  // namespace octavo::openvino
