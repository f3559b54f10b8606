#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "base/os/system.h"
#include "octavo/token.h"

namespace octavo::openvino {

using Properties = std::map<std::string, std::string>;  // OpenVINO's own, by name

enum class WeightMode {
  automatic,  // q8, but Q4_0 stays as stored
  q8,
  q4,
  native,
  f16,
  f32,
};

enum class KvType { f16, f32 };

struct StageSettings {
  std::string device = "CPU";
  int rows = 1;            // of its graphs; 0 fits them to each prompt
  bool one_graph = false;  // a tier is the whole model, and not attention alone
  KvType kv = KvType::f16;
  int threads = 1;
  bool amx = base::has_amx();
  std::optional<Properties> replacement;  // for the default properties
  Properties overrides;                   // applied after either
};

struct Settings {
  StageSettings prefill{.rows = 128}, generate;
  WeightMode weights = WeightMode::automatic;
  int page_tokens = 128;
  Token pad_token = 0;
  std::filesystem::path cache_dir;  // empty for none
};

// The device that does the work: NPUW, a part of the NPU's plugin, can hand it to another.
std::string executing_device(const StageSettings& stage);

Properties default_properties(const StageSettings& stage, WeightMode weights);

// What the stage's graphs are compiled with.
Properties effective_properties(const StageSettings& stage, const Settings& settings);

}  // namespace octavo::openvino
