#pragma once

#include "engine/speculation/draft_head.h"

namespace octavo::engine {

// An EAGLE-3 or MTP head, whose KV shares the model's pages. A tree's KV goes to reserved slots, which the
// step then overwrites from the model's true features.
class EagleHead final : public DraftHead {
 public:
  using DraftHead::DraftHead;

  // `model` must be the PairedBackend that has this head.
  std::unique_ptr<ModelPass> make_pass(backend::Backend& model, int hidden_size) const override;

 private:
  std::span<backend::Segment> plan_level(const DraftContext& context, std::span<backend::Row> rows,
                                         int first_row) override;

  backend::Segment segment_;
};

}  // namespace octavo::engine
