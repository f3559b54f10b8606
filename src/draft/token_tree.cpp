#include "draft/token_tree.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace octavo::draft {

TokenTree::TokenTree(const Calibration& calibration) : calibration_(calibration) {
  candidates_.reserve(kMaxCandidates);
  ranked_.reserve(kMaxCandidates);
}

void TokenTree::restart(int max_depth, float min_acceptance, int max_tokens) {
  candidates_.clear();
  max_depth_ = max_depth;
  max_tokens_ = max_tokens;
  min_acceptance_ = min_acceptance;
}

float TokenTree::acceptance_of(int parent, float probability) const {
  return (parent < 0 ? 1 : candidates_[parent].acceptance) * calibration_.acceptance(probability);
}

int TokenTree::add(int parent, Token token, float probability) {
  const int depth = parent < 0 ? 1 : candidates_[parent].depth + 1;
  candidates_.push_back({token, parent, depth, probability, acceptance_of(parent, probability)});
  return static_cast<int>(candidates_.size()) - 1;
}

int TokenTree::add_or_raise(int parent, Token token, float probability) {
  const auto known = std::ranges::find_if(
      candidates_, [&](const Candidate& each) { return each.parent == parent && each.token == token; });
  if (known == candidates_.end()) return add(parent, token, probability);
  known->probability += (1 - known->probability) * probability;
  for (Candidate& each : std::span(known, candidates_.end()))
    each.acceptance = acceptance_of(each.parent, each.probability);
  return static_cast<int>(known - candidates_.begin());
}

bool TokenTree::wants_children(int index) const {
  const Candidate& candidate = candidates_[index];
  const auto is_likelier = [&](const Candidate& other) { return other.acceptance > candidate.acceptance; };
  return candidate.depth < max_depth_ && candidate.acceptance >= min_acceptance_ && room() >= kDraftTopK &&
         std::ranges::count_if(candidates_, is_likelier) + 1 < max_tokens_;
}

int TokenTree::room() const { return kMaxCandidates - static_cast<int>(candidates_.size()); }

void TokenTree::rank() {
  std::array<int, kMaxCandidates> order{}, new_index{};
  const std::span used = std::span(order).first(candidates_.size());
  std::iota(used.begin(), used.end(), 0);
  std::ranges::sort(used, {}, [&](int index) { return std::pair(-candidates_[index].acceptance, index); });
  ranked_.clear();
  for (const int index : used) {
    new_index[index] = static_cast<int>(ranked_.size());
    Candidate& moved = ranked_.emplace_back(candidates_[index]);
    if (moved.parent >= 0) moved.parent = new_index[moved.parent];
  }
  candidates_.swap(ranked_);
}

}  // namespace octavo::draft
