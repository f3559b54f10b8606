#include "draft/ngram.h"

namespace octavo::draft {
namespace {

constexpr int kLongestMatch = 24;

// About 0.2 after one matching token, 0.6 after four, and 0.95 after the longest match.
float estimate_after(int matched) {
  const auto length = static_cast<float>(std::min(matched, kLongestMatch));
  return length / (length + 3.5F) * 1.09F - 0.02F;
}

}  // namespace

int NgramDrafter::propose(std::span<const Token> tokens, TokenTree& tree) {
  const int size = static_cast<int>(tokens.size());
  int longest = 0;
  int source = 0;  // where the latest of the longest matches goes on
  for (int end = size - 1; end > 0 && longest < kLongestMatch; --end) {
    int matched = 0;
    while (matched < std::min(end, kLongestMatch) && tokens[end - 1 - matched] == tokens[size - 1 - matched])
      ++matched;
    if (matched > longest) {
      longest = matched;
      source = end;
    }
  }
  // A copy that reaches the end of the sequence goes on with its own start.
  for (int last = -1; longest > 0 && (last < 0 || tree.wants_children(last));) {
    last = tree.add(last, tokens[source + (last + 1) % (size - source)], estimate_after(longest + last + 1));
  }
  return 0;
}

}  // namespace octavo::draft
