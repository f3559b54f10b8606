#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/os/memory.h"
#include "octavo/token.h"

namespace octavo::draft {

struct Successor {
  Token token = 0;
  float weight = 0;
};

// For each token, the tokens that the model has lately predicted after it. It has a fixed size, and forgets
// rare tokens first.
//
// What it holds shows in the speed of an answer. So an entry belongs to a `scope`, and no other scope can
// read it.
class SuccessorTable {
 public:
  struct Entry {
    std::uint64_t key = 0;
    float observations = 0;  // Older ones count less. Each has added a weight of 1 in all.
    std::array<Successor, 14> successors;
  };

  SuccessorTable() { entries_.reserve(kSets); }

  // An entry without observations, if there is none.
  const Entry& find(std::uint64_t scope, Token token) const;

  // The weights of `predicted` sum to 1. The entry's earlier observations are multiplied by `decay`.
  void observe(std::uint64_t scope, Token token, std::span<const Successor> predicted, float decay);

 private:
  static constexpr int kSets = 1 << 14, kWays = 2;

  std::span<Entry> set_of(std::uint64_t key) const {
    return {entries_[static_cast<int>(key % kSets)], kWays};
  }

  base::RowBuffer<Entry> entries_{kWays};
};

}  // namespace octavo::draft
