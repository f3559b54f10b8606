#include "text/tokenizer/rewriter.h"

#include <array>

#include "base/unicode.h"

namespace octavo::text {
namespace {

using Kind = TextStep::Kind;
using Matches = TextStep::Matches;

// GPT-2's byte-to-character table. Visible Latin-1 characters stand for themselves, and the other bytes take
// the code points from 256 upwards, in order.
constexpr std::array<char32_t, 256> kByteToCharacter = [] {
  std::array<char32_t, 256> characters{};
  char32_t spare = 256;
  for (char32_t byte = 0; byte < 256; ++byte) {
    characters[byte] = (byte > 32 && byte < 127) || (byte > 160 && byte != 173) ? byte : spare++;
  }
  return characters;
}();

// The inverse table, with -1 for a character that stands for no byte. 68 bytes are not visible characters.
constexpr std::array<int, 256 + 68> kCharacterToByte = [] {
  std::array<int, 256 + 68> bytes{};
  bytes.fill(-1);
  for (int byte = 0; byte < 256; ++byte) bytes[kByteToCharacter[byte]] = byte;
  return bytes;
}();

void split(const TextStep& step, std::string_view text, const std::vector<ByteRange>& matches,
           std::vector<std::string>& words) {
  std::size_t done = 0;
  bool last_matched = false;
  const auto take = [&](std::size_t end, bool found) {
    if (end == done) return;
    const bool matched = found != step.inverted;
    const bool joins = done > 0 && ((step.matches == Matches::with_previous && matched && !last_matched) ||
                                    (step.matches == Matches::with_next && !matched && last_matched) ||
                                    (step.matches == Matches::contiguous && matched == last_matched));
    if (joins) {
      words.back() += text.substr(done, end - done);
    } else if (!matched || step.matches != Matches::removed) {
      words.emplace_back(text.substr(done, end - done));
    }
    done = end;
    last_matched = matched;
  };
  for (const ByteRange& match : matches) {
    take(match.begin, false);
    take(match.end, true);
  }
  take(text.size(), false);
}

std::string rewrite(const TextStep& step, const std::string& text, const std::vector<ByteRange>& matches,
                    bool at_start) {
  std::string out;
  switch (step.kind) {
    case Kind::nfc:
      return base::normalise(text, base::NormalForm::nfc);
    case Kind::nfkc:
      return base::normalise(text, base::NormalForm::nfkc);
    case Kind::nfd:
      return base::normalise(text, base::NormalForm::nfd);
    case Kind::nfkd:
      return base::normalise(text, base::NormalForm::nfkd);
    case Kind::lower_case:
      return base::lower_case(text);
    case Kind::prepend:
      return step.text + text;
    case Kind::ensure_prefix:
    case Kind::first_prefix:
      return text.starts_with(step.text) || (step.kind == Kind::first_prefix && !at_start) ? text
                                                                                           : step.text + text;
    case Kind::map_bytes:
      for (const unsigned char byte : text) base::append_utf8(out, kByteToCharacter[byte]);
      return out;
    default:
      std::size_t done = 0;
      for (const ByteRange& match : matches) {
        out.append(text, done, match.begin - done).append(step.text);
        if (step.kind == Kind::surround)
          out.append(text, match.begin, match.end - match.begin).append(step.text);
        done = match.end;
      }
      return out.append(text, done);
  }
}

}  // namespace

Rewriter::Rewriter(const std::vector<TextStep>& steps) {
  for (const TextStep& step : steps) {
    steps_.push_back({step});
    if (step.kind == Kind::split || step.kind == Kind::replace || step.kind == Kind::surround)
      steps_.back().regex.emplace(step.pattern);
    if (step.kind == Kind::map_characters) steps_.back().characters.emplace(step.text);
  }
}

std::vector<std::string> Rewriter::words(std::string_view text, bool at_start) const {
  std::vector<std::string> words, next;
  if (!text.empty()) words.emplace_back(text);
  std::vector<ByteRange> matches;
  for (const Step& step : steps_) {
    next.clear();
    for (const std::string& word : words) {
      if (step.regex) step.regex->find_all(word, matches);
      if (step.kind == Kind::split) {
        split(step, word, matches, next);
      } else if (std::string changed = step.characters
                                           ? step.characters->apply(word)
                                           : rewrite(step, word, matches, at_start && next.empty());
                 !changed.empty()) {
        next.push_back(std::move(changed));
      }
    }
    words.swap(next);
  }
  return words;
}

std::string Rewriter::text(std::string_view text) const {
  std::vector<std::string> whole = words(text, /*at_start=*/true);
  return whole.empty() ? std::string() : std::move(whole[0]);
}

std::string unmap_bytes(std::string_view piece) {
  std::string bytes;
  for (std::string_view rest = piece; !rest.empty(); rest.remove_prefix(base::first_character_bytes(rest))) {
    const char32_t character = base::first_code_point(rest);
    if (character >= kCharacterToByte.size() || kCharacterToByte[character] < 0) return std::string(piece);
    bytes += static_cast<char>(kCharacterToByte[character]);
  }
  return bytes;
}

}  // namespace octavo::text
