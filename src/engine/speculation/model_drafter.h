#pragma once

#include "draft/drafter.h"
#include "engine/schedule/lease.h"

namespace octavo::engine {

// Drafts with a smaller model, which has a runtime, and so a paged cache with prefix reuse, of its own. It
// follows that model's likeliest path, with the runners-up at each place as leaves.
class ModelDrafter final : public draft::Drafter {
 public:
  // It proposes only tokens below `target_vocabulary`: sizes may differ by their padding.
  ModelDrafter(std::shared_ptr<Runtime> runtime, int target_vocabulary, const cache::Salt& salt = {})
      : lease_(std::move(runtime)), target_vocabulary_(target_vocabulary) {
    lease_.track().salt = salt;
  }

  int propose(std::span<const Token> tokens, draft::TokenTree& tree) override;

 private:
  Lease lease_;
  int target_vocabulary_;
};

}  // namespace octavo::engine
