#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace octavo::text {

// A hash table of indices into a list that holds the keys. It takes a fifth of the memory of an
// unordered_map, which matters for a large vocabulary.
class IndexTable {
 public:
  static constexpr std::int32_t kAbsent = -1;
  static constexpr std::int32_t kRemoved = -2;

  explicit IndexTable(std::size_t most_entries) : slots_(std::bit_ceil(most_entries * 3 / 2 + 1), kAbsent) {}

  // The slot of the index for which `has_key` holds, or else an empty one to put that index in.
  template <class HasKey>
  std::size_t find_slot(std::uint64_t hash, const HasKey& has_key) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t slot = hash * 0x9e3779b97f4a7c15U >> 32U & mask;
    while (slots_[slot] == kRemoved || (slots_[slot] != kAbsent && !has_key(slots_[slot])))
      slot = (slot + 1) & mask;
    return slot;
  }

  std::int32_t& operator[](std::size_t slot) { return slots_[slot]; }
  std::int32_t operator[](std::size_t slot) const { return slots_[slot]; }

 private:
  std::vector<std::int32_t> slots_;
};

}  // namespace octavo::text
