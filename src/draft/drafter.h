#pragma once

#include <span>
#include <vector>

#include "draft/odds.h"
#include "octavo/token.h"

namespace octavo::draft {

inline constexpr int kMaxDraftTokens = 63;  // with their root they fill a default step

inline constexpr int kChildren = 4;  // that a model gives a candidate

struct Candidate {
  Token token;
  int parent;      // an earlier candidate, or -1 for the sequence's last token
  int depth;       // 1 for a child of that token
  float estimate;  // the drafter's own, that this follows its parent
  float chance;    // calibrated, that the whole path to it is right
};

// Guesses at how a sequence goes on. It never allocates.
class TokenTree {
 public:
  explicit TokenTree(const Odds& odds);

  // `bar` is the least chance for which a candidate is worth the drafter's work on its children.
  // At most `most_tokens` will be verified.
  void restart(int most_depth, float bar, int most_tokens = kMaxDraftTokens);

  // Returns the new candidate's index.
  int add(int parent, Token token, float estimate);

  // Whether the drafter should give this candidate children. Then there is room for kChildren.
  bool wants_children(int index) const;
  int room() const;

  // Puts the likeliest first. Parents still come before their children, so every prefix is a tree.
  void rank();

  std::span<const Candidate> candidates() const { return candidates_; }
  int most_depth() const { return most_depth_; }

 private:
  const Odds& odds_;
  int most_depth_ = 0;
  int most_tokens_ = 0;
  float bar_ = 0;
  std::vector<Candidate> candidates_, ranked_;
};

// Guesses for one answer. A wrong guess costs time and changes nothing else.
class Drafter {
 public:
  virtual ~Drafter() = default;

  // `tokens` only grows from call to call. Returns how many passes of a model it took.
  virtual int propose(std::span<const Token> tokens, TokenTree& tree) = 0;
};

}  // namespace octavo::draft
