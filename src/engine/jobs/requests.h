#pragma once

#include <vector>

#include "engine/sequence_handle.h"

namespace octavo::engine {

// Throws unless the model writes, and the prompt suits it.
void check_can_answer(const Runtime& runtime, std::span<const Token> prompt);

struct AnswerSource {
  std::uint64_t default_seed;
  const PromptPictures* pictures = nullptr;
  int sample = 0;  // Its index among the answers to one prompt.
};

// The handle, the options and the pictures must outlive the job.
std::unique_ptr<GenerateJob> make_answer_job(const SequenceHandle& handle, const GenerateOptions& options,
                                             const std::optional<sampling::Grammar>& grammar,
                                             const AnswerSource& source);

// Extends the sequence by one sampled answer.
Generation generate_on(const SequenceHandle& handle, const GenerateOptions& options);

// These implement the calls of Engine with the same names.
std::vector<Generation> generate_many(const std::shared_ptr<Runtime>& runtime, std::span<const Token> prompt,
                                      int samples, const GenerateOptions& options);
std::vector<Generation> generate_batch(const std::shared_ptr<Runtime>& runtime,
                                       std::span<const std::vector<Token>> prompts,
                                       const GenerateOptions& options);
Scores score(const std::shared_ptr<Runtime>& runtime, std::span<const Token> tokens, int first,
             const GenerateOptions& options = {});

}  // namespace octavo::engine
