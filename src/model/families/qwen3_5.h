#pragma once

#include "model/family.h"

// Qwen3.5's family with experts builds on the dense one.
namespace octavo::model::qwen3_5 {

Description from_config(const Config& given);
Description from_gguf(const GgufMetadata& gguf);

}  // namespace octavo::model::qwen3_5
