#include "backend/openvino/module/compiler.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <openvino/core/graph_util.hpp>
#include <sstream>

#include "base/os/mapped_file.h"
#include "base/text_file.h"

namespace octavo::openvino {
namespace {

std::string_view driver_advice(std::string_view device) {
  if (device.starts_with("NPU")) {
    return ", or install Intel's NPU driver: intel-fw-npu, intel-level-zero-npu and "
           "intel-driver-compiler-npu from github.com/intel/linux-npu-driver, and libze1. You must be in the "
           "group that owns /dev/accel/accel0";
  }
  if (device.starts_with("GPU"))
    return ", or install Intel's GPU driver: intel-opencl-icd. You must be in the group that owns "
           "/dev/dri/renderD128";
  return "";
}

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
  fail(ErrorKind::invalid_argument, "OpenVINO finds no device '{}' here, only {}; choose one of those{}",
       base::printable(device), fmt::join(core.get_available_devices(), ", "), driver_advice(device));
}

// NPUW checks only its own properties, and drops any other that the device does not list. When it imports a
// cached graph it passes on none at all, not even the precision. So they become the device's own defaults.
void configure_device_behind_npuw(ov::Core& core, const std::string& device, const Properties& properties) {
  const std::vector<ov::PropertyName> supported = core.get_property(device, ov::supported_properties);
  ov::AnyMap defaults;
  for (const auto& entry : properties) {
    const std::string& name = entry.first;
    const bool is_checked = name.starts_with("NPUW_") || name == "NPU_USE_NPUW" ||
                            (name.starts_with("NPU_") && device.starts_with("NPU"));
    if (is_checked || name == "CACHE_DIR") continue;
    if (std::ranges::count(supported, name) == 0) {
      fail(ErrorKind::invalid_argument,
           "{} is neither an option nor a property of {}, on which NPUW runs; check its spelling, or leave "
           "it out",
           name, device);
    }
    defaults.insert(entry);
  }
  core.set_property(device, defaults);
}

}  // namespace

void CompileProgress::report() const {
  if (callback && done <= total) callback(done, total);
}

Compiler::Compiler(Shared& shared, std::string stage_name, const StageSettings& stage,
                   const Settings& settings)
    : shared_(shared),
      core_(uses_npuw(stage) ? ov::Core() : shared.core),
      stage_name_(std::move(stage_name)),
      stage_(stage),
      properties_(effective_properties(stage, settings)),
      device_name_(find_device(core_, executing_device(stage))) {
  if (uses_npuw(stage)) configure_device_behind_npuw(core_, executing_device(stage), properties_);
  const auto root = properties_.find("CACHE_DIR");
  if (root == properties_.end() || root->second.empty()) return;
  base::Hasher key;
  key.add(shared.model).add(stage.device).add(std::array{static_cast<int>(settings.weights), stage.rows});
  cache_.emplace(root->second, key.digest(), settings.cache_dir_size);
}

ov::CompiledModel Compiler::compile(const Graph& graph) {
  if (graph.model->is_dynamic())
    fail(ErrorKind::internal, "the graph {} is not static", graph.model->get_friendly_name());
  if (shared_.before_compiling) shared_.before_compiling(*graph.model);
  try {
    ov::AnyMap properties(properties_.begin(), properties_.end());
    if (cache_) properties["CACHE_DIR"] = cache_->folder().string();
    ov::CompiledModel model = core_.compile_model(graph.model, stage_.device, properties);
    ++graphs_;
    if (cache_ && read_property(model, "LOADED_FROM_CACHE") == "YES") {
      ++graphs_from_disk_;
      // The device has copied the weights into a layout of its own, but it keeps the file mapped.
      base::evict_mappings_in(cache_->folder());
    }
    ++shared_.progress.done;
    shared_.progress.report();
    // A start trims only after its last graph.
    if (cache_ && shared_.progress.done >= shared_.progress.total) cache_->trim();
    return model;
  } catch (const ov::Exception& error) {
    fail(ErrorKind::invalid_argument,
         "OpenVINO cannot compile the {} stage for {}: {}; check that stage's properties, or use another "
         "device",
         stage_name_, stage_.device, cause_of(error));
  }
}

void save_graph(const Graph& graph, const std::filesystem::path& path) {
  try {
    ov::save_model(graph.model, path, /*compress_to_fp16=*/false);
  } catch (const std::exception& error) {
    fail(ErrorKind::io, "cannot write {}: {}; check the folder and the room on its disk", path.string(),
         cause_of(error));
  }
}

std::optional<std::string> read_property(const ov::CompiledModel& model, const std::string& name) {
  try {
    return model.get_property(name).as<std::string>();
  } catch (const ov::Exception&) {
    return std::nullopt;
  }
}

std::string cause_of(const std::exception& error) {
  std::istringstream lines(error.what());
  std::string cause;
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty() && !line.starts_with("Exception from ")) cause += (cause.empty() ? "" : " ") + line;
  }
  cause.erase(cause.find_last_not_of(". ") + 1);
  return cause;
}

}  // namespace octavo::openvino
