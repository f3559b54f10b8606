#pragma once

#include <array>
#include <vector>

#include "options/option.h"

// OpenVINO GenAI, Model Server and ONNX Runtime nest options under the name of the device that they are for.
// Such a section's keys are flattened to "NPU.MAX_PROMPT_LEN" or "GPU.1.PERF_COUNT".
namespace octavo::options {

// Whether it is CPU, GPU or NPU in any letter case, with or without a number such as ".1".
bool is_device_name(std::string_view name);

// The device whose section holds the key, or nothing.
std::string_view device_of_key(std::string_view key);

// Takes every section out of `values`, and adds back those of the stages' `devices` as ordinary keys. If no
// section is for one of them, it returns the sections' names.
std::vector<std::string> apply_device_sections(Values& values, const std::array<std::string, 2>& devices);

}  // namespace octavo::options
