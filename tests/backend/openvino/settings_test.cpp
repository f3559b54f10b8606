#include "backend/openvino/settings.h"

#include <gtest/gtest.h>

namespace octavo::openvino {
namespace {

std::string precision(const StageSettings& stage, WeightMode weights) {
  return default_properties(stage, weights).at("INFERENCE_PRECISION_HINT");
}

TEST(Settings, ACpuUsesBfloat16OnlyWithAmxAndWhereNoPrecisionWasAskedFor) {
  for (const WeightMode weights : {WeightMode::automatic, WeightMode::q8, WeightMode::q4}) {
    EXPECT_EQ(precision({.amx = true}, weights), "bf16");
    EXPECT_EQ(precision({.amx = false}, weights), "f32");
    EXPECT_EQ(precision({.kv = KvType::f32, .amx = true}, weights), "f32");
    EXPECT_EQ(precision({.device = "GPU", .amx = true}, weights), "f16");
  }
  for (const WeightMode weights : {WeightMode::native, WeightMode::f16, WeightMode::f32})
    EXPECT_EQ(precision({.amx = true}, weights), "f32");
}

}  // namespace
}  // namespace octavo::openvino
