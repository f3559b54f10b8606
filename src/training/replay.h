#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "engine/runtime.h"

namespace octavo::training {

// Runs some answers of a stored batch again, and says whether the model gives the logprobs that are stored.
// It does only in the precision that wrote them.
bool reproduces_batch(const std::shared_ptr<engine::Runtime>& runtime, const std::filesystem::path& batch,
                      std::span<const int> layers);

}  // namespace octavo::training
