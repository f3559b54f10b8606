#pragma once

#include "draft/drafter.h"

namespace octavo::draft {

// Finds the longest earlier occurrence of the sequence's last tokens, and proposes what followed it. A scan
// takes a few microseconds for each thousand tokens, so it keeps no index.
class NgramDrafter final : public Drafter {
 public:
  int propose(std::span<const Token> tokens, TokenTree& tree, const std::stop_token& interrupt) override;
};

}  // namespace octavo::draft
