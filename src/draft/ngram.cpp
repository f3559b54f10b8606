#include "draft/ngram.h"

namespace octavo::draft {
namespace {

constexpr int kLongestMatch = 24;

// The probability that the match goes on: about 0.2 after one matching token, 0.6 after four, and 0.95 after
// the longest match.
float probability_after(int matched) {
  const auto length = static_cast<float>(std::min(matched, kLongestMatch));
  return length / (length + 3.5F) * 1.09F - 0.02F;
}

}  // namespace

int NgramDrafter::propose(std::span<const Token> tokens, TokenTree& tree,
                          const std::stop_token& /*interrupt*/) {
  const int size = static_cast<int>(tokens.size());
  int longest = 0;
  int source = 0;  // The position just after the longest match, or after the latest of several.
  for (int end = size - 1; end > 0 && longest < kLongestMatch; --end) {
    int matched = 0;
    while (matched < std::min(end, kLongestMatch) && tokens[end - 1 - matched] == tokens[size - 1 - matched])
      ++matched;
    if (matched > longest) {
      longest = matched;
      source = end;
    }
  }
  // A draft that reaches the end of the sequence wraps around, which continues a repeating pattern.
  for (int last = -1; longest > 0 && (last < 0 || tree.wants_children(last));) {
    last =
        tree.add(last, tokens[source + (last + 1) % (size - source)], probability_after(longest + last + 1));
  }
  return 0;
}

}  // namespace octavo::draft
