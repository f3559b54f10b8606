#pragma once

#include "model/family.h"

// LFM3 builds on LFM2.
namespace octavo::model::lfm2 {

// Gives the layers of type "conv" their mixer and the others their QK norms, and names the tensors.
void set_mixers(const Config& config, const std::vector<std::string>& types, Description& model);

Description from_gguf(const GgufMetadata& gguf);

}  // namespace octavo::model::lfm2
