#pragma once

#include <span>
#include <stop_token>

#include "draft/token_tree.h"

namespace octavo::draft {

// What the model gave for a draft.
struct Verification {
  Token root;
  std::span<const Candidate> candidates;  // Those that ran.
  std::span<const float> logits;          // A row for the root, and then one for each candidate.
  int accepted;
};

// Proposes the next tokens of one answer. A wrong draft costs time and changes nothing else.
class Drafter {
 public:
  virtual ~Drafter() = default;

  // Adds candidates to the tree, and returns the number of forward passes that this took. `tokens` only grows
  // from call to call. After a stop request it may return early, with fewer candidates or none.
  virtual int propose(std::span<const Token> tokens, TokenTree& tree, const std::stop_token& interrupt) = 0;

  // The drafters of several answers may observe at once, but they propose one at a time.
  virtual void observe(const Verification& /*verification*/) {}
};

}  // namespace octavo::draft
