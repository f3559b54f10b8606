#pragma once

#include <vector>

#include "engine/sequence_handle.h"

namespace octavo::engine {

// Extends each sequence by one sampled answer. They all hold the same prompt.
std::vector<Generation> generate_on(std::span<const SequenceHandle* const> handles,
                                    const GenerateOptions& options, const PromptPictures* pictures = nullptr);

// These two implement the calls of Engine with the same names.
std::vector<Generation> generate_many(const std::shared_ptr<Runtime>& runtime, std::span<const Token> prompt,
                                      int samples, const GenerateOptions& options);
Scores score(const std::shared_ptr<Runtime>& runtime, std::span<const Token> tokens, int first,
             const GenerateOptions& options = {});

}  // namespace octavo::engine
