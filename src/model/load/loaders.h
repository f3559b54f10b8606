#pragma once

#include <filesystem>

#include "model/model.h"

namespace octavo::model {

// Opens a Hugging Face folder: config.json, generation_config.json and safetensors or an OpenVINO export.
Model load_folder(const std::filesystem::path& folder);

Model load_gguf(const formats::ModelSource& location);

}  // namespace octavo::model
