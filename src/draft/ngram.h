#pragma once

#include "draft/drafter.h"

namespace octavo::draft {

// Finds the longest earlier occurrence of the sequence's ending, and proposes what followed it. One scan
// takes a few microseconds for each thousand tokens, so it keeps no index.
class NgramDrafter final : public Drafter {
 public:
  int propose(std::span<const Token> tokens, TokenTree& tree) override;
};

}  // namespace octavo::draft
