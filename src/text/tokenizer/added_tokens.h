#pragma once

#include <map>
#include <span>
#include <vector>

#include "text/tokenizer/description.h"
#include "text/tokenizer/regex.h"

namespace octavo::text {

// Finds added tokens in a text: the leftmost, and of those the longest.
class AddedTokenFinder {
 public:
  struct Found {
    ByteRange range;  // with the white space that the token takes in
    Token id;
  };
  struct Result {
    std::vector<Found> found;
    bool skipped_any = false;
  };

  // `token` must outlive the finder. `spelling` is its name, normalised if need be.
  void add(std::string_view spelling, const AddedToken& token);

  // Skips special tokens that overlap one of `literal`, which is sorted.
  Result find(std::string_view text, std::span<const ByteRange> literal = {}) const;

 private:
  struct Node {
    std::map<char, int> children;
    const AddedToken* token = nullptr;
  };
  std::vector<Node> trie_{1};
};

}  // namespace octavo::text
