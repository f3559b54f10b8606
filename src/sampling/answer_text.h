#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/utf8_stream.h"

namespace octavo::sampling {

// An answer's text as its tokens arrive. It holds back a part of a character, and the start of a stop string.
class AnswerText {
 public:
  AnswerText(std::vector<std::string> stops, std::size_t expected_bytes);

  // True if a stop string has appeared. The text then ends before it.
  bool add(std::string_view bytes);

  // Releases what is held.
  void finish();

  // Only ever grows, and is valid UTF-8.
  std::string_view settled() const { return std::string_view(text_).substr(0, settled_); }

  // The stop string that has appeared, or nothing.
  std::string_view stop() const { return stop_; }

 private:
  std::vector<std::string> stops_;
  std::string_view stop_;  // one of those
  text::Utf8Stream stream_;
  std::string text_;
  std::size_t settled_ = 0;
};

}  // namespace octavo::sampling
