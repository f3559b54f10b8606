#pragma once

#include <span>
#include <vector>

#include "draft/calibration.h"
#include "octavo/token.h"
#include "options/table.h"

namespace octavo::draft {

using options::kMaxDraftTokens;
inline constexpr int kDraftTopK = 4;  // Continuations that a model proposes for each tree node.

struct Candidate {
  Token token;
  int parent;         // An earlier candidate, or -1 for the root, which is the sequence's last token.
  int depth;          // 1 for a child of the root.
  float probability;  // The drafter's own probability that this token follows its parent.
  float acceptance;   // The calibrated probability that the whole path to it is accepted.
};

// A tree of draft tokens. It allocates only when it is constructed.
class TokenTree {
 public:
  static constexpr int kMaxCandidates = 256;

  explicit TokenTree(const Calibration& calibration);

  // Empties the tree. A candidate gets children only if its acceptance is at least `min_acceptance`, and if
  // they could be among the `max_tokens` that will be verified.
  void restart(int max_depth, float min_acceptance, int max_tokens = kMaxDraftTokens);

  // Returns the new candidate's index.
  int add(int parent, Token token, float probability);

  // The same for a second drafter's guess. If the tree has that candidate already, it becomes likelier.
  int add_or_raise(int parent, Token token, float probability);

  // Whether the drafter should expand this candidate. If so, there is room for kDraftTopK children.
  bool wants_children(int index) const;
  int room() const;

  // Sorts the candidates by acceptance. Parents still come before their children, so every prefix is a tree.
  void rank();

  std::span<const Candidate> candidates() const { return candidates_; }
  int max_depth() const { return max_depth_; }

 private:
  float acceptance_of(int parent, float probability) const;

  const Calibration& calibration_;
  int max_depth_ = 0;
  int max_tokens_ = 0;
  float min_acceptance_ = 0;
  std::vector<Candidate> candidates_;
  std::vector<Candidate> ranked_;
};

}  // namespace octavo::draft
