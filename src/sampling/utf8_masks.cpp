#include "sampling/utf8_masks.h"

namespace octavo::sampling {
namespace {

constexpr Utf8Masks::State kMalformed = 0xff;

// The Unicode Standard's table of well-formed UTF-8, as a state machine. States 1 to 3 expect that many
// continuation bytes. States 4 to 7 follow the lead bytes E0, ED, F0 and F4, which restrict the second byte.
// The first transition that matches applies.
Utf8Masks::State next_state(Utf8Masks::State state, unsigned char byte) {
  struct Transition {
    Utf8Masks::State from, lowest, highest, to;
  };
  static constexpr auto kTransitions = std::to_array<Transition>({{0, 0x00, 0x7f, 0},
                                                                  {0, 0xc2, 0xdf, 1},
                                                                  {0, 0xe0, 0xe0, 4},
                                                                  {0, 0xed, 0xed, 5},
                                                                  {0, 0xe1, 0xef, 2},
                                                                  {0, 0xf0, 0xf0, 6},
                                                                  {0, 0xf1, 0xf3, 3},
                                                                  {0, 0xf4, 0xf4, 7},
                                                                  {1, 0x80, 0xbf, 0},
                                                                  {2, 0x80, 0xbf, 1},
                                                                  {3, 0x80, 0xbf, 2},
                                                                  {4, 0xa0, 0xbf, 1},
                                                                  {5, 0x80, 0x9f, 1},
                                                                  {6, 0x90, 0xbf, 2},
                                                                  {7, 0x80, 0x8f, 2}});
  for (const Transition& transition : kTransitions) {
    if (transition.from == state && byte >= transition.lowest && byte <= transition.highest)
      return transition.to;
  }
  return kMalformed;
}

}  // namespace

Utf8Masks::Utf8Masks(const std::vector<std::string>& pieces) : next_(pieces.size()) {
  for (State first = 0; first < kStates; ++first) {
    masks_[first].resize((pieces.size() + 31) / 32);
    for (std::size_t token = 0; token < pieces.size(); ++token) {
      State& state = next_[token][first] = first;
      for (std::size_t at = 0; at < pieces[token].size() && state != kMalformed; ++at)
        state = next_state(state, pieces[token][at]);
      if (state != kMalformed) masks_[first][token / 32] |= 1U << token % 32;
    }
  }
}

}  // namespace octavo::sampling
