#pragma once

#include "model/model.h"

namespace octavo::model {

// Gives an assistant, as load_model read it, what it takes from its target: the embedding, the final norm,
// and the layers whose KV it reads. Throws if it was made for another model. `source` names it in that error.
Model join_assistant(Model assistant, const Model& target, std::string_view source);

// The paths at which publishers put the assistant of the model at `path`, and which exist. For a folder, that
// is its name with "-assistant". For a GGUF file, they are the files with "mtp" or "assistant" in their
// names, in its folder and in MTP/ there.
std::vector<std::filesystem::path> assistants_beside(const std::filesystem::path& path);

}  // namespace octavo::model
