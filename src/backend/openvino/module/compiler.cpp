#include "backend/openvino/module/compiler.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "base/fail.h"
#include "base/os/mapped_file.h"
#include "base/text_file.h"

namespace octavo::openvino {
namespace {

// Returns the device's full name. Listing all devices would load every plugin, so only the error does that.
std::string find_device(ov::Core& core, const std::string& device) {
  try {
    const std::string kind = device.substr(0, device.find('.'));
    const bool is_hardware = kind == "CPU" || kind == "GPU" || kind == "NPU";
    const std::vector<std::string> ids =
        is_hardware ? core.get_property(kind, ov::available_devices) : std::vector<std::string>();
    if (kind == device ? !ids.empty() : std::ranges::count(ids, device.substr(kind.size() + 1)) > 0)
      return core.get_property(device, ov::device::full_name);
  } catch (const ov::Exception&) {
    // Its plugin cannot be loaded without a driver.
  }
  fail(ErrorKind::invalid_argument,
       "OpenVINO finds no device '{}' here, only {}; choose one of those, or install the device's driver",
       base::printable(device), fmt::join(core.get_available_devices(), ", "));
}

}  // namespace

KvLayout CompiledGraph::cache_layout() const {
  const auto past = model.input(std::ranges::find(inputs, Port{Port::past_keys}) - inputs.begin());
  const ov::element::Type type = past.get_element_type();
  if (type != ov::element::f16 && type != ov::element::f32)
    fail(ErrorKind::internal, "the device wants a cache of {}; use another device", type.get_type_name());
  const std::vector<int> shape(past.get_shape().begin(), past.get_shape().end());
  return {shape[1], shape[2], shape[3], type == ov::element::f16 ? KvType::f16 : KvType::f32};
}

Compiler::Compiler(ov::Core& core, std::string stage_name, const StageSettings& stage,
                   const Settings& settings)
    : core_(core),
      stage_name_(std::move(stage_name)),
      stage_(stage),
      properties_(effective_properties(stage, settings)),
      device_name_(find_device(core, executing_device(stage))) {}

CompiledGraph Compiler::compile(const Graph& graph) {
  if (graph.model->is_dynamic())
    fail(ErrorKind::internal, "the graph {} is not static", graph.model->get_friendly_name());
  try {
    CompiledGraph compiled{
        core_.compile_model(graph.model, stage_.device, ov::AnyMap(properties_.begin(), properties_.end())),
        graph.inputs, graph.outputs};
    ++graphs_;
    if (properties_.contains("CACHE_DIR") && read_property(compiled.model, "LOADED_FROM_CACHE") == "YES") {
      ++graphs_from_disk_;
      // The device has copied the weights into a layout of its own, but it keeps the file mapped.
      base::evict_mappings_in(properties_.at("CACHE_DIR"));
    }
    return compiled;
  } catch (const ov::Exception& error) {
    fail(ErrorKind::invalid_argument,
         "OpenVINO cannot compile the {} stage for {}: {}; check that stage's properties, or use another "
         "device",
         stage_name_, stage_.device, cause_of(error));
  }
}

std::optional<std::string> read_property(const ov::CompiledModel& model, const std::string& name) {
  try {
    return model.get_property(name).as<std::string>();
  } catch (const ov::Exception&) {
    return std::nullopt;
  }
}

std::string cause_of(const ov::Exception& error) {
  std::istringstream lines(error.what());
  std::string cause;
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty() && !line.starts_with("Exception from ")) cause += (cause.empty() ? "" : " ") + line;
  }
  cause.erase(cause.find_last_not_of(". ") + 1);
  return cause;
}

}  // namespace octavo::openvino
