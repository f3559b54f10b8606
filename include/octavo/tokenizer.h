#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "octavo/chat.h"
#include "octavo/options.h"
#include "octavo/token.h"

namespace octavo {

// A model's tokenizer and chat template, without its weights. Cheap to copy, and safe to share by threads.
class Tokenizer {
 public:
  // `model` is a folder, a GGUF file or a hub name.
  explicit Tokenizer(const std::string& model, const Options& options = {});

  // Adds nothing. A special token's name in the text, such as <|im_end|>, becomes that token.
  std::vector<Token> encode(std::string_view text) const;

  // As encode, except that special tokens' names stay text.
  std::vector<Token> encode_text(std::string_view text) const;

  // As encode, with the tokens that the model expects around plain text, such as BOS.
  std::vector<Token> encode_prompt(std::string_view text) const;

  // The tokens of render_chat, except that special tokens' names in messages and tools stay text.
  std::vector<Token> encode_chat(const Chat& chat) const;

  // As encode, encode_prompt and encode_chat, but they return nothing if there are more than `limit` tokens.
  // They find that out by tokenising only a sample of a huge input.
  std::optional<std::vector<Token>> encode_within(std::string_view text, std::size_t limit) const;
  std::optional<std::vector<Token>> encode_prompt_within(std::string_view text, std::size_t limit) const;
  std::optional<std::vector<Token>> encode_chat_within(const Chat& chat, std::size_t limit) const;

  std::string render_chat(const Chat& chat) const;
  bool has_chat_template() const;
  std::string_view chat_template() const;  // Its Jinja source, or nothing.

  // Always valid UTF-8: a broken character becomes U+FFFD.
  std::string decode(std::span<const Token> tokens, bool skip_special_tokens = false) const;

  // The number of tokens. A model may have a few more logits, which stand for no text.
  int size() const;

  // Each token's name as the tokenizer's files spell it, by id.
  std::vector<std::string> vocabulary() const;

  // The ids of the tokens that the files give a role, by that role: "bos", "eos", "pad", "unk" and so on.
  std::map<std::string, Token> special_tokens() const;

  // What a token adds to the middle of a text, perhaps part of a character. Empty for an unknown id.
  std::string_view bytes(Token token) const;

  // Whether it is a control token, such as <|im_end|>, which is no part of a text.
  bool is_special(Token token) const;

  struct Impl;

 private:
  friend class Engine;
  explicit Tokenizer(std::shared_ptr<const Impl> impl);

  std::shared_ptr<const Impl> impl_;
};

}  // namespace octavo
