#include "backend/openvino/run/compiler.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <set>
#include <sstream>

#include "backend/openvino/graph/ir.h"
#include "base/os/mapped_file.h"
#include "base/text_file.h"

namespace octavo::openvino {
namespace {

std::string_view driver_advice(std::string_view device) {
#ifdef _WIN32
  if (device.starts_with("NPU")) return ", or install Intel's NPU driver";
  if (device.starts_with("GPU")) return ", or install Intel's graphics driver";
#else
  if (device.starts_with("NPU")) {
    return ", or install Intel's NPU driver: intel-fw-npu, intel-level-zero-npu and "
           "intel-driver-compiler-npu from github.com/intel/linux-npu-driver, and libze1. You must be in the "
           "group that owns /dev/accel/accel0";
  }
  if (device.starts_with("GPU"))
    return ", or install Intel's GPU driver: intel-opencl-icd. You must be in the group that owns "
           "/dev/dri/renderD128";
#endif
  return "";
}

// For a property that is a list.
std::set<std::string> read_words(const Core& core, const std::string& device, const std::string& name) {
  std::istringstream words(core.property(device, name));
  return {std::istream_iterator<std::string>(words), {}};
}

// Returns the device's full name. Listing all devices would load every plugin, so only the error does that.
std::string find_device(const Core& core, const std::string& device) {
  try {
    const std::string kind = device.substr(0, device.find('.'));
    const std::set<std::string> ids = kind == "GPU" || kind == "NPU"
                                          ? read_words(core, kind, "AVAILABLE_DEVICES")
                                          : std::set<std::string>();
    if (device == "CPU" || (kind == device ? !ids.empty() : ids.contains(device.substr(kind.size() + 1))))
      return core.property(device, "FULL_DEVICE_NAME");
  } catch (const Failure&) {
    // Its plugin cannot be loaded without a driver.
  }
  fail(ErrorKind::invalid_argument, "OpenVINO finds no device '{}' here, only {}; choose one of those{}",
       base::printable(device), fmt::join(core.available_devices(), ", "), driver_advice(device));
}

// NPUW checks only its own properties, and drops any other that the device does not list. When it imports a
// cached graph it passes on none at all, not even the precision. So they become the device's own defaults.
void configure_device_behind_npuw(Core& core, const std::string& device, const Properties& properties) {
  const std::set<std::string> supported = read_words(core, device, "SUPPORTED_PROPERTIES");
  Properties defaults;
  for (const auto& entry : properties) {
    const std::string& name = entry.first;
    const bool is_checked = name.starts_with("NPUW_") || name == "NPU_USE_NPUW" ||
                            (name.starts_with("NPU_") && device.starts_with("NPU"));
    if (is_checked || name == "CACHE_DIR") continue;
    if (!supported.contains(name)) {
      fail(ErrorKind::invalid_argument,
           "{} is neither an option nor a property of {}, on which NPUW runs; check its spelling, or leave "
           "it out",
           name, device);
    }
    defaults.insert(entry);
  }
  core.set_properties(device, defaults);
}

}  // namespace

void CompileProgress::report() const {
  if (callback && done <= total) callback(done, total);
}

Compiler::Compiler(Shared& shared, std::string stage_name, const StageSettings& stage,
                   const Settings& settings)
    : shared_(shared),
      core_(uses_npuw(stage) ? Core() : shared.core),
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

// The CPU device goes on reading the constants, which graphs of other sizes share. IR has one block for all
// of them, so that block spans all their addresses. Nothing reads what lies between them.
CompiledModel Compiler::compile_in_place(const Graph& graph, const Properties& properties) {
  std::vector<Tensor> constants = graph.constants();
  const auto address_of = [](const Tensor& tensor) {
    return reinterpret_cast<std::uintptr_t>(tensor.data.get());
  };
  const auto [first, last] = std::ranges::minmax(constants, {}, address_of);
  std::vector<std::size_t> offsets;
  offsets.reserve(constants.size());
  for (const Tensor& constant : constants) offsets.push_back(address_of(constant) - address_of(first));
  const auto size = static_cast<std::int64_t>(address_of(last) - address_of(first) + last.type.byte_size());
  CompiledModel model =
      core_.compile(to_xml(graph, offsets), {{Type::u8, {size}}, first.data}, stage_.device, properties);
  // A cached graph has its own constants, unless these properties leave them out of it.
  const bool has_own = model.property("LOADED_FROM_CACHE") == "YES" && !properties.contains("CACHE_MODE") &&
                       !properties.contains("ENABLE_WEIGHTLESS");
  if (!has_own) model.constants = std::move(constants);
  return model;
}

// Only OpenVINO knows when another device has made its own copy, so it gets a block that it frees itself.
CompiledModel Compiler::compile_copy(Graph graph, const Properties& properties) {
  std::vector<Tensor> constants = graph.constants();
  const std::vector<std::size_t> offsets = packed_offsets(constants);
  const std::string xml = to_xml(graph, offsets);
  graph.weights.clear();
  const Tensor block = allocate_in_openvino({Type::u8, {static_cast<std::int64_t>(offsets.back())}});
  for (std::size_t i = 0; i < constants.size(); ++i) {
    std::ranges::copy(constants[i].bytes(), block.data.get() + offsets[i]);
    constants[i] = {};
  }
  return core_.compile(xml, block, stage_.device, properties);
}

CompiledModel Compiler::compile(Graph graph) {
  if (shared_.before_compiling) shared_.before_compiling(graph);
  try {
    Properties properties = properties_;
    if (cache_) properties["CACHE_DIR"] = cache_->folder().string();
    CompiledModel model = stage_.device == "CPU" && !graph.weights.empty()
                              ? compile_in_place(graph, properties)
                              : compile_copy(std::move(graph), properties);
    ++graphs_;
    if (cache_ && model.property("LOADED_FROM_CACHE") == "YES") {
      ++graphs_from_disk_;
      // The device has copied the weights into a layout of its own, but it keeps the file mapped.
      base::evict_mappings_in(cache_->folder());
    }
    ++shared_.progress.done;
    shared_.progress.report();
    // A start trims only after its last graph.
    if (cache_ && shared_.progress.done >= shared_.progress.total) cache_->trim();
    return model;
  } catch (const Failure& error) {
    fail(ErrorKind::invalid_argument,
         "OpenVINO cannot compile the {} stage for {}: {}; check that stage's properties, or use another "
         "device",
         stage_name_, stage_.device, error.what());
  }
}

}  // namespace octavo::openvino
