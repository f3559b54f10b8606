#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/rewriter.h"
#include "text/tokenizer/unigram.h"
#include "text/tokenizer/word_piece.h"

namespace octavo::text {

// Immutable once loaded, so threads may share it.
class Tokenizer {
 public:
  // Reads a folder's tokenizer.json and tokenizer_config.json, or a GGUF file.
  explicit Tokenizer(const formats::ModelSource& model);
  Tokenizer(const Tokenizer&) = delete;
  Tokenizer& operator=(const Tokenizer&) = delete;

  // Tokenises text, and adds no BOS. A special token's name becomes that token, unless it overlaps a range in
  // `literal`, which must be sorted.
  std::vector<Token> encode(std::string_view text, std::span<const ByteRange> literal = {}) const;

  // As encode, but adds the tokens that the model expects around a prompt, such as BOS. A text that starts
  // with BOS gets no second one.
  std::vector<Token> encode_prompt(std::string_view text) const;

  // As encode, but it may stop once it has well over `limit` tokens. With `is_literal`, the names of special
  // tokens stay text.
  std::vector<Token> encode_start(std::string_view text, std::size_t limit, bool is_literal) const;

  // What the model expects before a text, between the two of a pair, and after them.
  std::span<const Token> prompt_prefix() const { return description_.prompt_prefix; }
  std::span<const Token> pair_separator() const { return description_.pair_separator; }
  std::span<const Token> prompt_suffix() const { return description_.prompt_suffix; }

  // Whether a mere beginning of `text` has well over `limit` tokens. The work depends on the limit, and not
  // on the length of the text.
  bool is_far_over(std::string_view text, std::size_t limit) const;

  // Returns valid UTF-8, in which special tokens appear by name.
  std::string decode(std::span<const Token> tokens) const;

  // The bytes that a token stands for in the middle of a text, which may be part of a character. Empty for an
  // unknown id.
  std::string_view bytes(Token token) const;

  // Each token's name as the tokenizer's files spell it, by id.
  std::vector<std::string> names() const;
  int size() const { return static_cast<int>(starts_.size()) - 1; }

  // Whether it is a control token, which transformers' skip_special_tokens would drop.
  bool is_special(Token token) const { return token >= 0 && token < std::ssize(special_) && special_[token]; }

  // Whether encode puts a space before a text's first word, which decode removes.
  bool adds_space() const { return adds_space_; }

  // The tokens that the tokenizer's own files mark as ending a chat turn.
  std::span<const Token> end_tokens() const { return description_.end_tokens; }

 private:
  void encode_normalised(std::string_view text, bool at_start, std::vector<Token>& out) const;

  Description description_;
  Rewriter normaliser_, pre_tokenizer_;
  std::variant<Bpe, WordPiece, Unigram> model_;
  AddedTokenFinder in_raw_text_, in_normalised_text_, all_in_raw_text_;
  std::string bytes_;                   // Of all the tokens, one after another.
  std::vector<std::size_t> starts_{0};  // Indexed by token id, with the end of the last after them.
  std::vector<bool> special_;           // Indexed by token id.
  bool adds_space_ = false;
};

}  // namespace octavo::text
