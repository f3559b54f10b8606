#pragma once

#include <span>
#include <stop_token>

#include "draft/token_tree.h"

namespace octavo::draft {

// Proposes the next tokens of one answer. A wrong draft costs time and changes nothing else.
class Drafter {
 public:
  virtual ~Drafter() = default;

  // Adds candidates to the tree, and returns the number of forward passes that this took. `tokens` only grows
  // from call to call. After a stop request it may return early, with fewer candidates or none.
  virtual int propose(std::span<const Token> tokens, TokenTree& tree, const std::stop_token& interrupt) = 0;
};

}  // namespace octavo::draft
