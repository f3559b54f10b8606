#include "draft/successor_table.h"

#include <algorithm>

namespace octavo::draft {
namespace {

constexpr SuccessorTable::Entry kUnknown;

// Each eviction fades the entry that stays, so that one that is never used again gives way in time.
constexpr float kEvictionDecay = 0.75F;

void fade(SuccessorTable::Entry& entry, float decay) {
  entry.observations *= decay;
  for (Successor& successor : entry.successors) successor.weight *= decay;
}

}  // namespace

// A scope is a random number, so the sum keeps scopes apart, and a scope's frequent tokens in different sets.
const SuccessorTable::Entry& SuccessorTable::find(std::uint64_t scope, Token token) const {
  const std::span<Entry> set = set_of(scope + token);
  const auto found = std::ranges::find(set, scope + token, &Entry::key);
  return found == set.end() ? kUnknown : *found;
}

void SuccessorTable::observe(std::uint64_t scope, Token token, std::span<const Successor> predicted,
                             float decay) {
  const std::span<Entry> set = set_of(scope + token);
  auto entry = std::ranges::find(set, scope + token, &Entry::key);
  if (entry == set.end()) {
    entry = std::ranges::min_element(set, {}, &Entry::observations);
    for (Entry& other : set) fade(other, kEvictionDecay);
    *entry = {.key = scope + token};
  }
  fade(*entry, decay);
  entry->observations += 1;
  for (const Successor& next : predicted) {
    auto known = std::ranges::find(entry->successors, next.token, &Successor::token);
    if (known == entry->successors.end()) {
      known = std::ranges::min_element(entry->successors, {}, &Successor::weight);
      *known = {next.token, 0};
    }
    known->weight += next.weight;
  }
}

}  // namespace octavo::draft
