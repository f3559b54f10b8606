#pragma once

#include "engine/runtime.h"

namespace octavo::engine {

// Implements Engine::beam_search.
std::vector<Generation> beam_search(const std::shared_ptr<Runtime>& runtime, std::span<const Token> prompt,
                                    const BeamOptions& beams, const GenerateOptions& options);

}  // namespace octavo::engine
