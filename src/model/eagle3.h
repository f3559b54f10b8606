#pragma once

#include <filesystem>

#include "model/model.h"

namespace octavo::model {

// Whether this is the folder of an EAGLE head, and not of a whole model.
bool is_eagle_head(const std::filesystem::path& path);

// Opens an EAGLE-3 head in any published layout. It must fit `target`, whose embedding it borrows if it has
// none of its own.
Model load_eagle_head(const std::filesystem::path& folder, const Model& target);

}  // namespace octavo::model
