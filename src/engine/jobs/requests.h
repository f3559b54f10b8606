#pragma once

#include <vector>

#include "engine/schedule/lease.h"

namespace octavo::engine {

// Extends each track, which all hold the same prompt, by one sampled answer.
std::vector<Generation> generate_on(std::span<const Lease* const> leases, const GenerateOptions& options);

// As in Engine.
std::vector<Generation> generate_many(const std::shared_ptr<Runtime>& runtime, std::span<const Token> prompt,
                                      int samples, const GenerateOptions& options);
std::vector<float> score(const std::shared_ptr<Runtime>& runtime, std::span<const Token> tokens, int first);

}  // namespace octavo::engine
