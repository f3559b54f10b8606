#pragma once

#include <memory>
#include <vector>

#include "backend/backend.h"
#include "base/os/memory.h"
#include "engine/speculation/speculation.h"
#include "engine/step/model_pass.h"
#include "model/model.h"

namespace octavo::engine {

// A drafter that starts from the model's features of the last stored token. It grows one tree at a time.
class DraftHead {
 public:
  DraftHead(const model::Model& head, const model::HeadSpec& head_spec,
            std::shared_ptr<backend::Backend> backend);
  DraftHead(const DraftHead&) = delete;
  DraftHead& operator=(const DraftHead&) = delete;
  virtual ~DraftHead() = default;

  backend::Backend& backend() const { return *backend_; }
  std::span<const int> feature_layers() const { return feature_layers_; }

  // The model's forward pass, with whatever keeps this head supplied.
  virtual std::unique_ptr<ModelPass> make_pass(backend::Backend& model, int hidden_size) const = 0;

  // Grows the tree from the sequence's last token, one level in each forward pass, and returns the number of
  // passes.
  int grow(const DraftContext& context, draft::TokenTree& tree);

 protected:
  static constexpr int kMaxLevelRows =
      4;  // On a CPU, expanding more candidates at once costs more than it finds.

  // Lays out the pass that runs the rows from `first_row` on. Those before are the earlier levels. If it
  // returns no segment, the tree stops growing. The segments must last until the next call.
  virtual std::span<backend::Segment> plan_level(const DraftContext& context, std::span<backend::Row> rows,
                                                 int first_row) = 0;

 private:
  bool run_level(const DraftContext& context, int first_row);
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
class HeadDrafter final : public draft::Drafter {
 public:
  HeadDrafter(DraftHead& head, const DraftContext& context) : head_(head), context_(context) {}

  int propose(std::span<const Token> /*tokens*/, draft::TokenTree& tree,
              const std::stop_token& /*interrupt*/) override {
    return head_.grow(context_, tree);
  }

 private:
  DraftHead& head_;
  DraftContext context_;
};

}  // namespace octavo::engine
