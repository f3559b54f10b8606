#pragma once

#include "model/load/config.h"
#include "model/load/gguf_metadata.h"

// What the families with Mamba-2 layers share.
namespace octavo::model {

// Names the mixer's tensors, which start with `prefix`, and refuses settings that Mamba2 cannot express.
void prepare_for_mamba2(const Config& config, const std::string& prefix, TensorLayout& tensors);

// Makes every layer that has Mamba-2's tensors such a layer.
void set_mamba2_layers(const GgufMetadata& gguf, Description& model);

}  // namespace octavo::model
