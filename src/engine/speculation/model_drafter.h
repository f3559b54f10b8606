#pragma once

#include "draft/drafter.h"
#include "engine/sequence_handle.h"

namespace octavo::engine {

// Drafts with a smaller model, which has a runtime of its own, and so a paged KV cache with prefix reuse. It
// follows that model's likeliest path, and adds the runners-up at each position as leaves.
class ModelDrafter final : public draft::Drafter {
 public:
  // It proposes only tokens below `target_vocabulary`, because the two vocabularies may be padded
  // differently.
  ModelDrafter(std::shared_ptr<Runtime> runtime, int target_vocabulary, const cache::Salt& salt = {})
      : handle_(std::move(runtime)), target_vocabulary_(target_vocabulary) {
    handle_.sequence().salt = salt;
  }

  int propose(std::span<const Token> tokens, draft::TokenTree& tree,
              const std::stop_token& interrupt) override;

 private:
  SequenceHandle handle_;
  int target_vocabulary_;
};

}  // namespace octavo::engine
