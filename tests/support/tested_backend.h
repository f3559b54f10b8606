#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <span>
#include <string>

#include "octavo/options.h"

// The engine's tests run on the CPU backend, where results are compared bit for bit. With OCTAVO_TEST_DEVICE
// they run on that device of OpenVINO, and NPUW stands for the NPU's plugin with the CPU behind it.
namespace octavo::testing {

inline std::string tested_device() {
  const char* device = std::getenv("OCTAVO_TEST_DEVICE");
  return device != nullptr ? device : "";
}

inline bool is_exact() { return tested_device().empty(); }

// An NPU computes in float16.
inline float tolerance() { return tested_device() == "NPU" ? 5e-2F : 1e-3F; }

inline bool alike(std::span<const float> a, std::span<const float> b, float tolerances = 1) {
  const float most = is_exact() ? 0 : tolerance() * tolerances;
  return std::ranges::equal(a, b, [&](float x, float y) { return x == y || std::abs(x - y) <= most; });
}

inline bool alike(float a, float b) { return alike({&a, 1}, {&b, 1}); }

// Adds the options that make OpenVINO as exact as it can be, except those that `options` already has.
inline Options on_openvino(Options options) {
  const std::string device = tested_device();
  options.values.insert({{"backend", "openvino"}, {"weights", "f32"}, {"kv", "f32"}, {"cache_dir", "none"}});
  options.values.insert({"device", device == "NPUW" ? "NPU" : device});
  if (device == "CPU" || device == "NPUW") options.values.insert({"DYNAMIC_QUANTIZATION_GROUP_SIZE", "0"});
  if (device == "NPUW")
    options.values.insert(
        {{"NPU_USE_NPUW", "YES"}, {"NPUW_DEVICES", "CPU"}, {"NPUW_ONLINE_PIPELINE", "NONE"}});
  return options;
}

// Adapts options that were written for the CPU backend, so that they mean the same on the backend under test.
inline Options on_tested_backend(Options options) {
  auto& values = options.values;
  if (is_exact() || values.contains("backend")) return options;
  const auto chunk = values.find("chunk");
  values.insert({"generate.chunk", chunk != values.end() && chunk->second != "0" ? chunk->second : "24"});
  values.insert({"chunk", "48"});
  std::string& memory = values.at("cache_memory");  // Float32 pages are twice as large.
  std::size_t digits = 0;
  const int amount = std::stoi(memory, &digits);
  memory = std::to_string(2 * amount) + memory.substr(digits);
  return on_openvino(options);
}

}  // namespace octavo::testing
