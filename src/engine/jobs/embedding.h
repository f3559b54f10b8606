#pragma once

#include <vector>

#include "engine/runtime.h"

namespace octavo::engine {

// Implements Engine::embed.
std::vector<std::vector<float>> embed(const std::shared_ptr<Runtime>& runtime,
                                      std::span<const std::vector<Token>> texts, const EmbedOptions& options);

}  // namespace octavo::engine
