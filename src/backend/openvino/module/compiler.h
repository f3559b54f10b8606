#pragma once

#include <openvino/runtime/compiled_model.hpp>
#include <openvino/runtime/core.hpp>

#include "backend/openvino/kv_pool.h"
#include "backend/openvino/module/graphs.h"

namespace octavo::openvino {

struct CompiledGraph {
  // The layout in which the device wants the KV cache. The graph must have the past as an input.
  KvLayout cache_layout() const;

  ov::CompiledModel model;
  std::vector<Port> inputs, outputs;
};

// Compiles one stage's graphs, for its device and with its properties.
class Compiler {
 public:
  // It refuses a device that is not present.
  Compiler(ov::Core& core, std::string stage_name, const StageSettings& stage, const Settings& settings);

  CompiledGraph compile(const Graph& graph);

  const StageSettings& stage() const { return stage_; }
  const Properties& properties() const { return properties_; }
  const std::string& device_name() const { return device_name_; }
  int graphs() const { return graphs_; }
  int graphs_from_disk() const { return graphs_from_disk_; }

 private:
  ov::Core& core_;
  std::string stage_name_;
  StageSettings stage_;
  Properties properties_;
  std::string device_name_;
  int graphs_ = 0, graphs_from_disk_ = 0;
};

// Returns nothing if the compiled model does not report the property.
std::optional<std::string> read_property(const ov::CompiledModel& model, const std::string& name);

// OpenVINO's message on one line, without the list of its own source files.
std::string cause_of(const ov::Exception& error);

}  // namespace octavo::openvino
