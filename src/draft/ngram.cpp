#include "draft/ngram.h"

namespace octavo::draft {

NgramMatch::NgramMatch(std::span<const Token> tokens) {
  const int size = static_cast<int>(tokens.size());
  for (int end = size - 1; end > 0 && length_ < kLongest; --end) {
    int matched = 0;
    while (matched < std::min(end, kLongest) && tokens[end - 1 - matched] == tokens[size - 1 - matched])
      ++matched;
    if (matched > length_) {
      length_ = matched;
      continuation_ = tokens.subspan(end);
    }
  }
}

// About 0.04 after one matching token, 0.4 after four, and 0.93 after the longest match.
float NgramMatch::probability(int accepted) const {
  const auto length = static_cast<float>(std::min(length_ + accepted, kLongest));
  return length * length / (length * length + length + 22);
}

int NgramDrafter::propose(std::span<const Token> tokens, TokenTree& tree, const std::stop_token& interrupt) {
  const int passes = other_ ? other_->propose(tokens, tree, interrupt) : 0;
  const NgramMatch match(tokens);
  for (int tip = -1, depth = 0; match.exists() && (tip < 0 ? tree.room() > 0 : tree.wants_children(tip));
       ++depth)
    tip = tree.add_or_raise(tip, match.next(depth), match.probability(depth));
  return passes;
}

}  // namespace octavo::draft
