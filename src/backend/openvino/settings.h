#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/os/system.h"
#include "octavo/token.h"
#include "options/table.h"

namespace octavo::openvino {

using Properties = std::map<std::string, std::string>;  // OpenVINO's properties, by name.

using options::KvType;  // Only f16 or f32.
using options::WeightMode;

inline constexpr auto kBackendKind = options::BackendKind::openvino;

// Graphs of up to this many rows take the time of fetching their weights, and not of multiplying.
inline constexpr int kMaxDecodeRows = 16;

struct StageSettings {
  bool is_npu() const { return device.starts_with("NPU"); }

  std::string device{options::kTable.device.default_value(kBackendKind)};
  int rows = 1;            // The rows of the stage's graphs. With 0 they are fitted to each prompt.
  bool one_graph = false;  // The model is cut only where the host must compute.
  KvType kv = options::kTable.kv.default_value(kBackendKind);
  int threads = 1;
  bool amx = base::processor_features().amx_bf16;
  std::optional<Properties> replacement;  // Replaces the default properties.
  Properties overrides;                   // Applied after the defaults or their replacement.
};

struct Settings {
  // Both stages share the weights and the KV cache, which then have the forms that suit an NPU.
  bool uses_npu() const { return prefill.is_npu() || generate.is_npu(); }

  StageSettings prefill{.rows = options::kTable.chunk.default_value(kBackendKind)}, generate;
  WeightMode weights = options::kTable.weights.default_value(kBackendKind);
  int page_tokens = options::kTable.page_tokens.default_value(kBackendKind);
  Token pad_token = options::kTable.pad_token_id.default_value(kBackendKind);
  int expected_prompt =
      1024;  // An NPU compiles slowly, so its start compiles the tiers up to this many tokens.
  std::filesystem::path cache_dir;  // The folder for compiled graphs, or empty.
  std::uint64_t cache_dir_size = options::kTable.cache_dir_size.default_value(kBackendKind);
  std::function<void(int done, int total)> on_compile;  // It is called only during loading.
};

// Whether NPUW, a part of the NPU's plugin, runs the stage's graphs.
bool uses_npuw(const StageSettings& stage);

// The device that really computes. NPUW can hand the work to another device.
std::string executing_device(const StageSettings& stage);

Properties default_properties(const StageSettings& stage, WeightMode weights);

// What the stage's graphs are compiled with.
Properties effective_properties(const StageSettings& stage, const Settings& settings);

bool computes_in_float16(const StageSettings& stage, const Settings& settings);

}  // namespace octavo::openvino
