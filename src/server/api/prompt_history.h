#pragma once

#include <deque>
#include <mutex>

#include "base/clock.h"
#include "octavo/generation.h"
#include "octavo/tokenizer.h"
#include "server/metrics.h"

namespace octavo::server::api {

// A model's latest prompts with their answers, kept to explain why a later one missed the cache. A prompt is
// compared only with those that it could share KV with. Any thread may call it.
class PromptHistory {
 public:
  // Explains the answer's prefill, and remembers it. The explanation is empty if only new tokens were
  // computed.
  CacheMiss add(std::span<const Token> prompt, const GenerateOptions& options, const Generation& answer,
                base::Clock::time_point started, const Tokenizer& tokenizer);

 private:
  struct Entry {
    std::string caller, salt;
    std::vector<Token> tokens;  // Those that had their KV computed.
    int prompt_tokens;
    base::Clock::time_point ended =
        base::Clock::now();  // A request that started before may have missed its KV.
  };

  std::mutex mutex_;
  std::deque<Entry> entries_;  // The newest is first.
};

}  // namespace octavo::server::api
