#pragma once

#include <string_view>
#include <vector>

#include "model/load/config.h"
#include "model/load/gguf_metadata.h"

namespace octavo::model {

// Each file families/NAME.cpp defines `Family octavo::model::NAME::family()`.
struct Family {
  std::string_view name;
  std::vector<std::string_view> model_types;         // Its values of model_type in config.json.
  std::vector<std::string_view> gguf_architectures;  // Its values of general.architecture in a GGUF file.
  Description (*from_config)(const Config& config);
  Description (*from_gguf)(const GgufMetadata& gguf);
};

// The build generates this function from the names of the files in families/.
std::vector<Family> all_families();

// These refuse a name that no family has. `source` names the file in that error.
Family family_of_model_type(std::string_view model_type, std::string_view source);
Family family_of_gguf_architecture(std::string_view architecture, std::string_view source);

}  // namespace octavo::model
