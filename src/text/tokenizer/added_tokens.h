#pragma once

#include <map>
#include <span>
#include <vector>

#include "text/tokenizer/description.h"
#include "text/tokenizer/regex.h"

namespace octavo::text {

// Finds added tokens in a text, with leftmost-longest matching.
class AddedTokenFinder {
 public:
  struct Found {
    ByteRange range;  // Includes the white space that the token strips.
    Token id;
  };
  struct Result {
    std::vector<Found> found;
    bool skipped_any = false;  // A special token was skipped because it overlapped `literal`.
  };

  // `token` must outlive the finder. `spelling` is its name, normalised if the searched text will be.
  void add(std::string_view spelling, const AddedToken& token);

  // A special token is skipped if it overlaps a range in `literal`, which must be sorted.
  Result find(std::string_view text, std::span<const ByteRange> literal = {}) const;

 private:
  struct Node {
    std::map<char, int> children;
    const AddedToken* token = nullptr;
  };
  std::vector<Node> trie_{1};
};

}  // namespace octavo::text
