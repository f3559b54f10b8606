#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/utf8_stream.h"

namespace octavo::sampling {

// Builds an answer's text from its tokens' bytes. It holds back an incomplete UTF-8 character, and any text
// that may be the start of a stop string.
class AnswerText {
 public:
  AnswerText(std::vector<std::string> stops, std::size_t expected_bytes);

  // Appends one token's bytes. Returns true if a stop string has appeared, and the text then ends before it.
  bool add(std::string_view bytes);

  // Ends the answer, and releases the text that was held back.
  void finish();

  // The text that is safe to send. It only ever grows, and is valid UTF-8.
  std::string_view sendable() const { return std::string_view(text_).substr(0, sendable_); }

  // The stop string that ended the answer, or an empty one.
  std::string_view stop() const { return stop_; }

 private:
  std::vector<std::string> stops_;
  std::string_view stop_;  // Points into `stops_`.
  text::Utf8Stream stream_;
  std::string text_;
  std::size_t sendable_ = 0;
};

}  // namespace octavo::sampling
