#pragma once

#include <memory>
#include <vector>

#include "backend/backend.h"
#include "base/os/memory.h"
#include "engine/speculation/speculation.h"
#include "model/model.h"

namespace octavo::engine {

// An EAGLE-3 head, whose KV shares the model's pages. It grows one tree at a time.
class EagleHead {
 public:
  EagleHead(const model::Model& head, const model::Eagle3& eagle3, std::shared_ptr<backend::Backend> backend);

  backend::Backend& backend() const { return *backend_; }
  std::span<const int> feature_layers() const { return feature_layers_; }

  // Grows the tree from the sequence's last token, one level in each forward pass, and returns the number of
  // passes. Their KV goes to reserved slots, which the step then overwrites from the model's true features.
  int grow(const DraftContext& context, draft::TokenTree& tree);

 private:
  bool reserve_slots(const DraftContext& context) const;
  void run_level(const cache::KvSequence& sequence, int first_row);
  void add_children(draft::TokenTree& tree, int first_row);
  void choose_next_level(const draft::TokenTree& tree, int first_child);

  std::shared_ptr<backend::Backend> backend_;
  std::vector<int> feature_layers_;
  std::vector<Token> tokens_;  // The model's token for each of the head's logits.
  int output_layer_;
  std::vector<backend::Row> rows_;  // The root, and then the candidates that were expanded at each level.
  std::vector<int> nodes_;          // The candidate of each row, or -1 for the root.
  std::vector<int> expandable_;
  base::RowBuffer<float> states_;  // The head's output for each row.
  base::RowBuffer<float> logits_;  // For each row of the latest level.
};

// One answer's drafter, on the engine's shared head. Its passes are short, so it ignores interruptions.
class EagleDrafter final : public draft::Drafter {
 public:
  EagleDrafter(EagleHead& head, const DraftContext& context) : head_(head), context_(context) {}

  int propose(std::span<const Token> /*tokens*/, draft::TokenTree& tree,
              const std::stop_token& /*interrupt*/) override {
    return head_.grow(context_, tree);
  }

 private:
  EagleHead& head_;
  DraftContext context_;
};

}  // namespace octavo::engine
