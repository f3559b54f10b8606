#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "base/digest.h"
#include "model/model.h"

namespace octavo::engine {

// Gives model::identify of a loaded model, or nothing if its files have changed since it was loaded.
using LazyIdentity = std::function<std::optional<base::Digest>()>;

// Few runs need the identity, and it takes a pass over all the weights. So the files are opened again later.
LazyIdentity identify_later(const std::filesystem::path& path, const model::Model& model);

}  // namespace octavo::engine
