#pragma once

#include <memory>
#include <vector>

#include "draft/ngram.h"
#include "draft/successor_table.h"

namespace octavo::draft {

// Drafts trees from logits that the model has computed anyway, as Token Recycling (arXiv 2408.08696) does. A
// candidate's probability mixes four guesses:
// - the continuation of the n-gram match;
// - what the model has predicted after the parent's token, in any row of any earlier step;
// - after the root, what it has just predicted after the rejected candidates for the root's position, which
//   often play the same part in the sentence as the root does;
// - the tokens that are frequent anywhere.
class RecyclingDrafter final : public Drafter {
 public:
  // The answers of an engine share the table.
  RecyclingDrafter(std::shared_ptr<SuccessorTable> table, std::uint64_t scope);

  int propose(std::span<const Token> tokens, TokenTree& tree, const std::stop_token& interrupt) override;
  void observe(const Verification& verification) override;

 private:
  struct Prediction {
    Token after;
    bool is_rival;  // It was a rejected candidate for the position of the next root.
    std::array<Successor, kDraftTopK> successors;
  };

  void guess(Token token, float probability);
  float guess_from_table(Token parent, float share);
  void guess_from_rivals(float share);
  int add_guesses(TokenTree& tree, int parent, Token matched);

  std::shared_ptr<SuccessorTable> table_;
  std::uint64_t scope_;
  std::vector<Prediction> predictions_;  // Of the latest step. `propose` adds them to the table.
  std::vector<Successor> guesses_;       // For the children of one node.
  std::vector<int> unexpanded_;
};

}  // namespace octavo::draft
