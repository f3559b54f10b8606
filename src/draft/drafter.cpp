#include "draft/drafter.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace octavo::draft {
namespace {

constexpr int kMaxCandidates = 256;

}  // namespace

TokenTree::TokenTree(const Odds& odds) : odds_(odds) {
  candidates_.reserve(kMaxCandidates);
  ranked_.reserve(kMaxCandidates);
}

void TokenTree::restart(int most_depth, float bar, int most_tokens) {
  candidates_.clear();
  most_depth_ = most_depth;
  most_tokens_ = most_tokens;
  bar_ = bar;
}

int TokenTree::add(int parent, Token token, float estimate) {
  const Candidate above = parent < 0 ? Candidate{.depth = 0, .chance = 1} : candidates_[parent];
  candidates_.push_back({token, parent, above.depth + 1, estimate, above.chance * odds_.chance(estimate)});
  return static_cast<int>(candidates_.size()) - 1;
}

bool TokenTree::wants_children(int index) const {
  const Candidate& candidate = candidates_[index];
  const auto is_likelier = [&](const Candidate& other) { return other.chance > candidate.chance; };
  return candidate.depth < most_depth_ && candidate.chance >= bar_ && room() >= kChildren &&
         std::ranges::count_if(candidates_, is_likelier) + 1 < most_tokens_;
}

int TokenTree::room() const { return kMaxCandidates - static_cast<int>(candidates_.size()); }

void TokenTree::rank() {
  std::array<int, kMaxCandidates> order{}, place{};
  const std::span used = std::span(order).first(candidates_.size());
  std::iota(used.begin(), used.end(), 0);
  std::ranges::sort(used, {}, [&](int index) { return std::pair(-candidates_[index].chance, index); });
  ranked_.clear();
  for (const int index : used) {
    place[index] = static_cast<int>(ranked_.size());
    Candidate& moved = ranked_.emplace_back(candidates_[index]);
    if (moved.parent >= 0) moved.parent = place[moved.parent];
  }
  candidates_.swap(ranked_);
}

}  // namespace octavo::draft
