#include "text/tokenizer/tokenizer.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "text/tokenizer/sampled_length.h"
#include "text/tokenizer/utf8_stream.h"

namespace octavo::text {
namespace {

Description describe(const formats::ModelSource& model) {
  return model.is_folder() ? describe_folder(model.path) : describe_gguf(model);
}

std::string sentencepiece_bytes(std::string piece, bool byte_fallback) {
  unsigned char byte = 0;
  if (byte_fallback && piece.size() == 6 && piece.starts_with("<0x") && piece.ends_with('>') &&
      std::from_chars(&piece[3], &piece[5], byte, 16).ptr == &piece[5]) {
    return {static_cast<char>(byte)};
  }
  for (auto at = piece.find(kSpaceMark); at != piece.npos; at = piece.find(kSpaceMark, at)) {
    piece.replace(at, kSpaceMark.size(), " ");
  }
  return piece;
}

std::string word_piece_bytes(const std::string& piece) {
  return piece.starts_with(kContinuation) ? piece.substr(kContinuation.size()) : " " + piece;
}

std::variant<Bpe, WordPiece, Unigram> model_of(const Description& description) {
  if (description.model == Description::Model::word_piece) return WordPiece(description);
  if (description.model == Description::Model::unigram) return Unigram(description);
  return Bpe(description);
}

// Appends the added tokens in `result` to `out`, and calls encode_between(text, at_start) for the text around
// them.
template <class Encode>
void interleave(std::string_view text, const AddedTokenFinder::Result& result, std::vector<Token>& out,
                const Encode& encode_between) {
  std::size_t done = 0;
  for (const AddedTokenFinder::Found& found : result.found) {
    encode_between(text.substr(done, found.range.begin - done), done == 0);
    out.push_back(found.id);
    done = found.range.end;
  }
  encode_between(text.substr(done), done == 0);
}

}  // namespace

Tokenizer::Tokenizer(const formats::ModelSource& model)
    : description_(describe(model)),
      normaliser_(description_.normalisers),
      pre_tokenizer_(description_.pre_tokenizers),
      model_(model_of(description_)) {
  const bool is_word_piece = adds_space_ = description_.model == Description::Model::word_piece;
  bool byte_level = false;
  for (const auto* steps : {&description_.normalisers, &description_.pre_tokenizers}) {
    for (const TextStep& step : *steps) {
      byte_level |= step.kind == TextStep::Kind::map_bytes;
      adds_space_ |= step.kind != TextStep::Kind::replace && step.text == kSpaceMark;
    }
  }
  std::vector<std::string> bytes;
  for (const std::string& piece : description_.pieces) {
    bytes.push_back(byte_level      ? unmap_bytes(piece)
                    : is_word_piece ? word_piece_bytes(piece)
                                    : sentencepiece_bytes(piece, description_.byte_fallback));
  }
  for (const AddedToken& token : description_.added) {
    if (token.id >= std::ssize(bytes)) bytes.resize(token.id + 1);
    bytes[token.id] = byte_level      ? token.name
                      : is_word_piece ? " " + token.name
                                      : sentencepiece_bytes(token.name, /*byte_fallback=*/false);
    special_.resize(bytes.size());
    special_[token.id] = token.special;
    all_in_raw_text_.add(token.name, token);
    if (token.normalized) {
      in_normalised_text_.add(normaliser_.text(token.name), token);
    } else {
      in_raw_text_.add(token.name, token);
    }
  }
  for (const std::string& one : bytes) starts_.push_back(bytes_.append(one).size());
}

void Tokenizer::encode_normalised(std::string_view text, bool at_start, std::vector<Token>& out) const {
  for (const std::string& word : pre_tokenizer_.words(text, at_start))
    std::visit([&](const auto& model) { model.encode(word, out); }, model_);
}

std::vector<Token> Tokenizer::encode(std::string_view text, std::span<const ByteRange> literal) const {
  if (const auto bad = base::find_invalid_utf8(text)) {
    fail(ErrorKind::invalid_input, "the text is not UTF-8 at byte {}; convert it to UTF-8", *bad);
  }
  const auto specials_in = [&](const AddedTokenFinder::Result& result) {
    return std::ranges::count_if(result.found, [&](const auto& found) -> bool { return special_[found.id]; });
  };
  const auto all = literal.empty() ? AddedTokenFinder::Result() : all_in_raw_text_.find(text, literal);
  std::vector<Token> out;
  if (!all.skipped_any) {
    const auto in_raw = in_raw_text_.find(text, literal);
    auto specials = specials_in(in_raw);
    interleave(text, in_raw, out, [&](std::string_view raw, bool raw_at_start) {
      const std::string normalised = normaliser_.text(raw);
      const auto in_normalised = in_normalised_text_.find(normalised);
      specials += specials_in(in_normalised);
      interleave(normalised, in_normalised, out, [&](std::string_view part, bool at_start) {
        encode_normalised(part, raw_at_start && at_start, out);
      });
    });
    if (literal.empty() || specials <= specials_in(all)) return out;
    out.clear();
  }
  // A literal range spells a special token, perhaps only once it is normalised. Normalisation invalidates the
  // ranges' offsets, so all added tokens are matched in the raw text.
  interleave(text, all, out, [&](std::string_view raw, bool at_start) {
    encode_normalised(normaliser_.text(raw), at_start, out);
  });
  return out;
}

std::vector<Token> Tokenizer::encode_prompt(std::string_view text) const {
  std::vector<Token> tokens = encode(text);
  const std::vector<Token>& prefix = description_.prompt_prefix;
  if (std::ranges::mismatch(prefix, tokens).in1 != prefix.end()) {
    tokens.insert(tokens.begin(), prefix.begin(), prefix.end());
  }
  tokens.insert(tokens.end(), description_.prompt_suffix.begin(), description_.prompt_suffix.end());
  return tokens;
}

std::vector<Token> Tokenizer::encode_start(std::string_view text, std::size_t limit, bool is_literal) const {
  const std::array whole{ByteRange{0, text.size()}};
  const std::span<const ByteRange> literal = std::span(whole).first(is_literal ? 1 : 0);
  std::vector<Token> sample;
  const bool is_enough = sample_is_far_over(text.size(), limit, [&](std::size_t bytes, std::size_t tokens) {
    sample = encode(first_bytes(text, bytes), literal);
    return sample.size() > tokens;
  });
  return is_enough ? sample : encode(text, literal);
}

bool Tokenizer::is_far_over(std::string_view text, std::size_t limit) const {
  return sample_is_far_over(text.size(), limit, [&](std::size_t bytes, std::size_t tokens) {
    return encode(first_bytes(text, bytes)).size() > tokens;
  });
}

std::string_view Tokenizer::bytes(Token token) const {
  if (token < 0 || token >= size()) return {};
  return std::string_view(bytes_).substr(starts_[token], starts_[token + 1] - starts_[token]);
}

std::vector<std::string> Tokenizer::names() const {
  std::vector<std::string> all = description_.pieces;
  all.resize(size());
  for (const AddedToken& token : description_.added) all[token.id] = token.name;
  return all;
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  std::string text;
  Utf8Stream stream;
  for (const Token token : tokens) stream.push(bytes(token), text);
  stream.finish(text);
  if (adds_space_ && text.starts_with(' ')) text.erase(0, 1);
  return text;
}

}  // namespace octavo::text
