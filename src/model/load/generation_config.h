#pragma once

#include "model/load/config.h"
#include "model/model.h"

namespace octavo::model {

// Reads a folder's generation_config.json, and the end tokens of its `config`.
GenerationDefaults read_generation_defaults(const std::filesystem::path& folder, const Config& config);

}  // namespace octavo::model
