#include "text/tokenizer/bpe.h"

#include <queue>

#include "base/unicode.h"

namespace octavo::text {
namespace {

constexpr Token kMergedAway = -1;

std::uint64_t pair_key(Token left, Token right) {
  return std::uint64_t{static_cast<std::uint32_t>(left)} << 32U | static_cast<std::uint32_t>(right);
}

struct Candidate {
  const Merge* merge;
  int left;

  // The queue yields the lowest rank first, and among equal ranks the leftmost.
  bool operator<(const Candidate& other) const {
    return std::pair(merge->rank, left) > std::pair(other.merge->rank, other.left);
  }
};

}  // namespace

Bpe::Bpe(const Description& description)
    : description_(description),
      pieces_(description.pieces),
      merges_(description.merges.size()),
      is_special_(description.pieces.size()) {
  for (const AddedToken& token : description.added) {
    if (token.id < std::ssize(is_special_)) is_special_[token.id] = token.special;
  }
  for (std::int32_t index = 0; index < std::ssize(description.merges); ++index) {
    const Merge& merge = description.merges[index];
    if (!is_special_[merge.result]) merges_[slot_of_merge(merge.left, merge.right)] = index;
  }
}

std::size_t Bpe::slot_of_merge(Token left, Token right) const {
  return merges_.find_slot(pair_key(left, right), [&](std::int32_t index) {
    return description_.merges[index].left == left && description_.merges[index].right == right;
  });
}

const Merge* Bpe::find_merge(Token left, Token right) const {
  const std::int32_t index = merges_[slot_of_merge(left, right)];
  return index == IndexTable::kAbsent ? nullptr : &description_.merges[index];
}

// Returns the tokens of the word's single characters, before any merge. As in the tokenizers library, a
// character is dropped if it has no piece, no byte fallback and no unknown token.
std::vector<Token> Bpe::initial_tokens(std::string_view word) const {
  std::vector<Token> tokens;
  const auto add_bytes = [&](std::string_view character) {
    const std::size_t before = tokens.size();
    for (const unsigned char byte : character) {
      if (const auto id = pieces_.find(fmt::format("<0x{:02X}>", byte))) tokens.push_back(*id);
    }
    if (tokens.size() != before + character.size()) tokens.resize(before);
    return tokens.size() != before;
  };
  while (!word.empty()) {
    const std::string_view character = word.substr(0, base::first_character_bytes(word));
    word.remove_prefix(character.size());
    if (const auto id = pieces_.find(character)) {
      tokens.push_back(*id);
    } else if (!(description_.byte_fallback && add_bytes(character)) && description_.unknown) {
      const bool fused =
          description_.fuse_unknown && !tokens.empty() && tokens.back() == *description_.unknown;
      if (!fused) tokens.push_back(*description_.unknown);
    }
  }
  return tokens;
}

void Bpe::encode(std::string_view word, std::vector<Token>& out) const {
  if (const auto whole = description_.whole_words_first ? pieces_.find(word) : std::nullopt;
      whole && !is_special_[*whole]) {
    out.push_back(*whole);
    return;
  }
  std::vector<Token> tokens = initial_tokens(word);
  const int count = static_cast<int>(tokens.size());
  struct Link {
    int previous, next;
  };
  std::vector<Link> links(count);
  std::priority_queue<Candidate> queue;
  const auto enqueue_merge_at = [&](int left) {
    if (left < 0 || links[left].next == count) return;
    if (const Merge* merge = find_merge(tokens[left], tokens[links[left].next])) queue.push({merge, left});
  };
  for (int i = 0; i < count; ++i) links[i] = {i - 1, i + 1};
  for (int i = 0; i < count; ++i) enqueue_merge_at(i);

  while (!queue.empty()) {
    const Candidate best = queue.top();
    queue.pop();
    const int right = links[best.left].next;
    // A candidate is stale if an earlier merge has consumed one of its tokens.
    if (tokens[best.left] != best.merge->left || right == count || tokens[right] != best.merge->right)
      continue;
    tokens[best.left] = best.merge->result;
    tokens[right] = kMergedAway;
    links[best.left].next = links[right].next;
    if (links[right].next < count) links[links[right].next].previous = best.left;
    enqueue_merge_at(links[best.left].previous);
    enqueue_merge_at(best.left);
  }
  for (int i = 0; i < count; i = links[i].next) out.push_back(tokens[i]);
}

}  // namespace octavo::text
