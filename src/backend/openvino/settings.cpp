#include "backend/openvino/settings.h"

namespace octavo::openvino {
namespace {

Properties overridden(Properties base, const Properties& overrides) {
  for (const auto& [name, value] : overrides) base[name] = value;
  return base;
}

Properties given_properties(const StageSettings& stage) {
  return overridden(stage.replacement.value_or(Properties()), stage.overrides);
}

Properties cpu_properties(const StageSettings& stage, WeightMode weights) {
  const bool integers =
      weights == WeightMode::automatic || weights == WeightMode::q8 || weights == WeightMode::q4;
  if (stage.amx && integers && stage.kv == KvType::f16)
    return {{"INFERENCE_PRECISION_HINT", "bf16"}, {"DYNAMIC_QUANTIZATION_GROUP_SIZE", "0"}};
  // In float32 the CPU can multiply integer weights by 8-bit activations, which without AMX is no slower than
  // bfloat16. Larger groups cost over 1% of perplexity, and a single row is faster without any.
  return {{"INFERENCE_PRECISION_HINT", "f32"},
          {"DYNAMIC_QUANTIZATION_GROUP_SIZE", stage.rows == 1 ? "0" : "32"}};
}

}  // namespace

bool uses_npuw(const StageSettings& stage) {
  return stage.is_npu() && given_properties(stage)["NPU_USE_NPUW"] == "YES";
}

std::string executing_device(const StageSettings& stage) {
  const std::string devices = given_properties(stage)["NPUW_DEVICES"];
  return uses_npuw(stage) && !devices.empty() ? devices.substr(0, devices.find(',')) : stage.device;
}

Properties default_properties(const StageSettings& stage, WeightMode weights) {
  const std::string device = executing_device(stage);
  if (device == "CPU") return cpu_properties(stage, weights);
  if (device.starts_with("NPU")) {
    // The squares in a norm overflow float16. Without the second property, integer weights that are inputs of
    // a graph are widened before each product, which takes ten times as long.
    return {{"NPU_COMPILATION_MODE_PARAMS",
             "compute-layers-with-higher-precision=Sqrt,Power,ReduceMean,Add_RMSNorm"},
            {"NPU_COMPILER_DYNAMIC_QUANTIZATION", "YES"}};
  }
  return {{"INFERENCE_PRECISION_HINT", weights == WeightMode::f32 ? "f32" : "f16"}};
}

Properties effective_properties(const StageSettings& stage, const Settings& settings) {
  Properties from_options;
  if (executing_device(stage) == "CPU") from_options["INFERENCE_NUM_THREADS"] = std::to_string(stage.threads);
  if (!settings.cache_dir.empty()) from_options["CACHE_DIR"] = settings.cache_dir.string();
  const Properties start = stage.replacement.value_or(default_properties(stage, settings.weights));
  Properties all = overridden(overridden(from_options, start), stage.overrides);
  // With this property all graphs share one set of threads, so a step does not wake dozens of sets. That set
  // always uses every processor, so it suits only a stage that wants them all.
  if (stage.device == "CPU" && all["INFERENCE_NUM_THREADS"] == std::to_string(base::allowed_processors()) &&
      !all.contains("NUM_STREAMS"))
    all.emplace("EXCLUSIVE_ASYNC_REQUESTS", "YES");
  return all;
}

bool computes_in_float16(const StageSettings& stage, const Settings& settings) {
  const std::string device = executing_device(stage),
                    hint = effective_properties(stage, settings)["INFERENCE_PRECISION_HINT"];
  return device.starts_with("NPU") || hint == "f16" || (hint.empty() && device.starts_with("GPU"));
}

}  // namespace octavo::openvino
