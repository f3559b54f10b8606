#include "text/tokenizer/unigram.h"

#include <algorithm>

#include "base/unicode.h"

namespace octavo::text {
namespace {

constexpr double kUnknownPenalty = 10;
constexpr std::size_t kMaxUnigramPieceBytes = 256;  // Bounds the work for each character.

}  // namespace

Unigram::Unigram(const Description& description)
    : description_(description),
      pieces_(description.pieces),
      unknown_score_(std::ranges::min(description.scores) - kUnknownPenalty) {
  for (const std::string& piece : description.pieces) longest_piece_ = std::max(longest_piece_, piece.size());
  if (longest_piece_ > kMaxUnigramPieceBytes)
    fail(ErrorKind::bad_file, "the tokenizer has a piece of over {} bytes, which is not supported",
         kMaxUnigramPieceBytes);
  // Otherwise a caller's text could spell a control token.
  for (const AddedToken& token : description.added) {
    if (token.special) pieces_.remove(token.name);
  }
}

void Unigram::encode(std::string_view word, std::vector<Token>& out) const {
  struct Path {  // The best pieces up to some byte.
    double score = 0;
    std::optional<std::size_t> last_start;
    Token last = 0;
  };
  const Token unknown = description_.unknown.value_or(0);
  const auto after = [&](std::size_t at) { return at + base::first_character_bytes(word.substr(at)); };
  std::vector<Path> best(word.size() + 1);
  for (std::size_t start = 0; start < word.size(); start = after(start)) {
    for (std::size_t end = start; end < word.size() && (end == start || end - start < longest_piece_);) {
      end = after(end);
      const std::optional<Token> piece = pieces_.find(word.substr(start, end - start));
      if (!piece && end != after(start)) continue;
      const double score = best[start].score + (piece ? description_.scores[*piece] : unknown_score_);
      if (!best[end].last_start || score > best[end].score)
        best[end] = {score, start, piece.value_or(unknown)};
    }
  }
  const auto first = std::ssize(out);
  for (std::size_t end = word.size(); end > 0; end = best[end].last_start.value_or(0)) {
    const bool fuses = best[end].last == unknown && std::ssize(out) > first && out.back() == unknown;
    if (!fuses) out.push_back(best[end].last);
  }
  std::reverse(out.begin() + first, out.end());
}

}  // namespace octavo::text
