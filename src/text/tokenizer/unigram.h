#pragma once

#include <vector>

#include "text/tokenizer/piece_index.h"

namespace octavo::text {

// SentencePiece's Unigram encoding of one word: the pieces with the highest sum of scores, by Viterbi's
// algorithm. The description must outlive it.
class Unigram {
 public:
  explicit Unigram(const Description& description);

  void encode(std::string_view word, std::vector<Token>& out) const;

 private:
  const Description& description_;
  PieceIndex pieces_;
  std::size_t longest_piece_ = 0;
  double unknown_score_;
};

}  // namespace octavo::text
