#pragma once

#include <array>

#include "engine/speculation/draft_head.h"

namespace octavo::engine {

// Gemma 4's assistant. It has no KV of its own, so it needs no slots and no prefill. Every row of a tree has
// the position of the root, and sees the model's stored tokens alone.
class AssistantHead final : public DraftHead {
 public:
  using DraftHead::DraftHead;

  std::unique_ptr<ModelPass> make_pass(backend::Backend& model, int hidden_size) const override;

 private:
  std::span<backend::Segment> plan_level(const DraftContext& context, std::span<backend::Row> rows,
                                         int first_row) override;

  std::array<backend::Row, kMaxLevelRows> level_rows_;
  std::array<backend::Segment, kMaxLevelRows> segments_;
};

}  // namespace octavo::engine
