#pragma once

#include <array>
#include <string>
#include <vector>

#include "sampling/sampler.h"

namespace octavo::sampling {

// Which tokens keep a text valid UTF-8. XGrammar lets overlong forms and surrogates pass as one character,
// and each of their bytes would reach the caller as a U+FFFD of its own.
class Utf8Masks {
 public:
  using State = std::uint8_t;  // 0 between characters; otherwise, what the next byte must be

  explicit Utf8Masks(const std::vector<std::string>& pieces);

  TokenMask allowed(State state) const { return masks_[state]; }
  State after(State state, Token token) const { return next_[token][state]; }

 private:
  static constexpr State kStates = 8;

  std::array<std::vector<std::uint32_t>, kStates> masks_;
  std::vector<std::array<State, kStates>> next_;  // by token
};

}  // namespace octavo::sampling
