#pragma once

#include "engine/sequence_handle.h"

namespace octavo::engine {

// What a request's KV depends on beside its tokens, and who may reuse it.
class RequestContext {
 public:
  RequestContext(Runtime& runtime, std::span<const Token> prompt, const GenerateOptions& options);

  const PromptPictures* pictures() const { return pictures_ ? &*pictures_ : nullptr; }

  // Gives an empty sequence its tokens, and this context.
  void start(const SequenceHandle& handle, std::span<const Token> tokens) const;

 private:
  int page_tokens_;
  cache::Salt salt_;
  int adapter_;
  bool may_go_to_disk_;
  std::optional<PromptPictures> pictures_;
};

}  // namespace octavo::engine
