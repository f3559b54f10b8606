#include "text/tokenizer/word_piece.h"

#include "base/unicode.h"

namespace octavo::text {

void WordPiece::encode(std::string_view word, std::vector<Token>& out) const {
  const std::size_t before = out.size();
  const bool is_too_long = base::count_characters(word) > description_.max_word_characters;
  std::string piece;
  for (std::string_view prefix; !word.empty(); prefix = kContinuation) {
    std::optional<Token> found;
    piece.assign(prefix).append(word);
    while (!is_too_long && piece.size() > prefix.size() && !(found = pieces_.find(piece))) piece.pop_back();
    if (!found) {
      out.resize(before);
      return out.push_back(description_.unknown.value_or(0));
    }
    out.push_back(*found);
    word.remove_prefix(piece.size() - prefix.size());
  }
}

void WordPiece::add_normalisers(Normalising how, std::vector<TextStep>& steps) {
  using Kind = TextStep::Kind;
  if (how.cleans) {
    steps.push_back({Kind::replace, R"([^\P{Cc}\t\n\r]|[\p{Cf}\p{Co}\x{FFFD}])"});
    steps.push_back({Kind::replace, R"([\t\n\r]|[^\P{Z} ])", " "});
  }
  if (how.isolates_ideographs) {
    steps.push_back({Kind::surround,
                     R"([\x{4E00}-\x{9FFF}\x{3400}-\x{4DBF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF})"
                     R"(\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}])",
                     " "});
  }
  if (how.strips_accents) steps.insert(steps.end(), {{Kind::nfd}, {Kind::replace, R"(\p{Mn})"}});
  if (how.lowers_case) steps.push_back({Kind::lower_case});
}

void WordPiece::add_pre_tokenizers(std::vector<TextStep>& steps) {
  // A word is one punctuation mark, or a run of anything but those and white space.
  steps.push_back({TextStep::Kind::split, R"([\p{P}$+<=>^`|~]|[^\s\p{P}$+<=>^`|~]+)", "",
                   TextStep::Matches::removed, /*inverted=*/true});
}

}  // namespace octavo::text
