#pragma once

#include <string>
#include <string_view>

#include "octavo/token.h"
#include "text/tokenizer/tokenizer.h"

namespace octavo::text {

// Turns tokens into text as they arrive. Every piece is valid UTF-8: the start of a character is held until
// the rest comes, and a broken character becomes U+FFFD. A piece is valid until the next call.
class StreamDecoder {
 public:
  // With `at_start`, the space that encode puts before a text is taken off, and the pieces join to what
  // Tokenizer::decode gives. The tokenizer must outlive the decoder and stay where it is.
  StreamDecoder(const Tokenizer& tokenizer, bool at_start);

  std::string_view push(Token token);

  // What is still held: nothing, or U+FFFD for an unfinished character.
  std::string_view finish();

 private:
  const Tokenizer* tokenizer_;
  bool strip_space_;
  std::string held_;
  std::string piece_;
};

}  // namespace octavo::text
