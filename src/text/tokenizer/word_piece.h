#pragma once

#include <vector>

#include "text/tokenizer/piece_index.h"

namespace octavo::text {

// BERT's encoding of one word: the longest pieces, from the left. The description must outlive it.
class WordPiece {
 public:
  explicit WordPiece(const Description& description)
      : description_(description), pieces_(description.pieces) {}

  void encode(std::string_view word, std::vector<Token>& out) const;

  // BERT's normalisers and pre-tokenizers, which both file formats call by a name.
  struct Normalising {
    bool cleans = true, isolates_ideographs = true, strips_accents = true, lowers_case = true;
  };
  static void add_normalisers(Normalising how, std::vector<TextStep>& steps);
  static void add_pre_tokenizers(std::vector<TextStep>& steps);

 private:
  const Description& description_;
  PieceIndex pieces_;
};

}  // namespace octavo::text
