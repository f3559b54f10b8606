#pragma once

#include "engine/jobs/request_context.h"

namespace octavo::engine {

// One prompt's answer, whose job is queued only while a call runs.
class PausedAnswer {
 public:
  PausedAnswer(const std::shared_ptr<Runtime>& runtime, std::span<const Token> prompt,
               GenerateOptions options);

  const SequenceHandle& handle() const { return handle_; }
  GenerateJob& job() const { return *job_; }

  // As GenerateJob::resume says. A stop request ends the answer.
  void run(int tokens);
  void use_held_logits(std::optional<Token> forced);

  const Generation& finish();

 private:
  void rethrow_failure() const;
  void save_progress();

  GenerateOptions options_;
  RequestContext context_;
  SequenceHandle handle_;
  std::unique_ptr<GenerateJob> job_;
  int saved_tokens_ = 0;  // The sequence's size when it last went to the disk cache.
};

}  // namespace octavo::engine
