#pragma once

#include "engine/jobs/vocabulary.h"

// What a request's options and the model's defaults make of one answer.
namespace octavo::engine {

// The names of the constraints that the options give, such as "regex".
std::vector<std::string_view> constraints_in(const GenerateOptions& options);

// The tokens that end the answer.
std::vector<Token> ending_tokens(const GenerateOptions& options, const Vocabulary& vocabulary);

// The most tokens in the answer, if the sequence has room for `room` more.
int answer_limit(const GenerateOptions& options, const Vocabulary& vocabulary, int room);

sampling::Sampler make_sampler(const GenerateOptions& options, const Vocabulary& vocabulary,
                               std::span<const Token> prompt, int sample, std::uint64_t seed);

}  // namespace octavo::engine
