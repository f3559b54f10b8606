#pragma once

#include <array>
#include <string>
#include <vector>

#include "sampling/sampler.h"

namespace octavo::sampling {

// Masks of the tokens that keep the answer valid UTF-8. XGrammar accepts an overlong form or a surrogate as
// one character, but the caller would get a U+FFFD for each of its bytes.
class Utf8Masks {
 public:
  using State = std::uint8_t;  // The state of a UTF-8 decoder: which bytes may come next.

  static constexpr State kBetweenCharacters = 0;

  explicit Utf8Masks(const std::vector<std::string>& pieces);

  TokenMask allowed(State state) const { return masks_[state]; }
  State after(State state, Token token) const { return next_[token][state]; }

 private:
  static constexpr State kStates = 8;

  std::array<std::vector<std::uint32_t>, kStates> masks_;
  std::vector<std::array<State, kStates>> next_;  // Indexed by [token][state].
};

}  // namespace octavo::sampling
