#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sampling/thinking.h"
#include "text/tokenizer/utf8_stream.h"

namespace octavo::sampling {

// Builds an answer's text from its tokens' bytes. It holds back an incomplete UTF-8 character, and any text
// that may be the start of a stop string.
class AnswerText {
 public:
  // A stop string counts only after the thinking, unless it holds one of the thinking's markers.
  AnswerText(std::vector<std::string> stops, std::size_t expected_bytes, Thinking thinking = {},
             bool keeps_stop = false);

  // Appends one token's bytes. Returns true if a stop string has appeared, and the text then ends before it,
  // or with `keeps_stop` after it.
  bool add(std::string_view bytes);

  // Ends the answer, and releases the text that was held back.
  void finish();

  // The text that is safe to send. It only ever grows, and is valid UTF-8.
  std::string_view sendable() const { return std::string_view(text_).substr(0, sendable_); }

  // The stop string that ended the answer, or an empty one.
  std::string_view stop() const { return stop_; }

  bool is_thinking() const { return thinking_.is_thinking(); }

  const std::vector<std::string>& stops() const { return stops_; }

 private:
  std::size_t search_begin(const std::string& stop) const;
  bool cut_at_stop();

  std::vector<std::string> stops_;
  Thinking thinking_;
  bool keeps_stop_;
  std::string stop_;
  text::Utf8Stream stream_;
  std::string text_;
  std::size_t sendable_ = 0;
};

}  // namespace octavo::sampling
