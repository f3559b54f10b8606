#include "text/tokenizer/added_tokens.h"

#include "base/unicode.h"

namespace octavo::text {
namespace {

std::size_t previous_character(std::string_view text, std::size_t at) {
  while (--at > 0 && (static_cast<unsigned char>(text[at]) & 0xc0U) == 0x80) {
  }
  return at;
}

char32_t code_point_at(std::string_view text, std::size_t at) {
  return base::first_code_point(text.substr(at));
}

bool touches_word(std::string_view text, ByteRange range) {
  return (range.begin > 0 &&
          base::is_word_character(code_point_at(text, previous_character(text, range.begin)))) ||
         (range.end < text.size() && base::is_word_character(code_point_at(text, range.end)));
}

ByteRange with_white_space(std::string_view text, ByteRange range, const AddedToken& token,
                           std::size_t earliest) {
  while (token.strips_left && range.begin > earliest &&
         base::is_white_space(code_point_at(text, previous_character(text, range.begin)))) {
    range.begin = previous_character(text, range.begin);
  }
  while (token.strips_right && range.end < text.size() &&
         base::is_white_space(code_point_at(text, range.end))) {
    range.end += base::first_character_bytes(text.substr(range.end));
  }
  return range;
}

}  // namespace

void AddedTokenFinder::add(std::string_view spelling, const AddedToken& token) {
  int node = 0;
  for (const char byte : spelling) {
    node = trie_[node].children.try_emplace(byte, static_cast<int>(trie_.size())).first->second;
    if (node == std::ssize(trie_)) trie_.emplace_back();
  }
  trie_[node].token = &token;
}

AddedTokenFinder::Result AddedTokenFinder::find(std::string_view text,
                                                std::span<const ByteRange> literal) const {
  Result result;
  for (std::size_t at = 0; at < text.size();) {
    const AddedToken* token = nullptr;
    ByteRange range{at, at + 1};
    int node = 0;
    for (std::size_t i = at; i < text.size(); ++i) {
      const auto child = trie_[node].children.find(text[i]);
      if (child == trie_[node].children.end()) break;
      node = child->second;
      if (trie_[node].token == nullptr) continue;
      token = trie_[node].token;
      range.end = i + 1;
    }
    at = range.end;
    if (token == nullptr || (token->single_word && touches_word(text, range))) continue;

    while (!literal.empty() && literal.front().end <= range.begin) literal = literal.subspan(1);
    if (token->special && !literal.empty() && literal.front().begin < range.end) {
      result.skipped_any = true;
      at = range.begin + 1;
      continue;
    }
    range = with_white_space(text, range, *token, result.found.empty() ? 0 : result.found.back().range.end);
    result.found.push_back({range, token->id});
    at = range.end;
  }
  return result;
}

}  // namespace octavo::text
