#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/blanks.h"

namespace octavo::reply {

// The bytes of an identifier. All those outside ASCII count.
inline bool is_word_byte(char byte) {
  return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') ||
         byte == '_' || static_cast<unsigned char>(byte) > 127;
}

// Reads through the text that a model has written so far. Once the result of a read depends on text that has
// not arrived, the cursor is waiting. Whatever is concluded from then on must be discarded, and `write` does
// so.
class Cursor {
 public:
  // `is_final` says that no more text will come.
  Cursor(std::string_view text, bool is_final) : text_(text), is_final_(is_final) {}

  std::size_t position() const { return at_; }
  void move_to(std::size_t position) { at_ = position; }
  std::string_view rest() const { return text_.substr(at_); }
  std::string_view since(std::size_t position) const { return text_.substr(position, at_ - position); }

  bool is_waiting() const { return is_waiting_; }
  void wait() { is_waiting_ = !is_final_; }

  // Appends to a result that may be streamed, and so is never taken back.
  void write(std::string& result, std::string_view text) const {
    if (!is_waiting_) result += text;
  }

  bool is_at_end() {
    if (at_ == text_.size()) wait();
    return at_ == text_.size();
  }

  void skip_blanks() { at_ += base::skip_blanks(rest()); }

  bool starts_with(std::string_view word) {
    if (rest().size() < word.size() && word.starts_with(rest())) wait();
    return rest().starts_with(word);
  }

  // These two allow white space before the word, and move only if they take it.
  bool take(std::string_view word) {
    const std::size_t before = at_;
    skip_blanks();
    const bool found = starts_with(word);
    at_ = found ? at_ + word.size() : before;
    return found;
  }

  bool sees(std::string_view word) {
    const std::size_t before = at_;
    const bool found = !word.empty() && take(word);
    at_ = before;
    return found;
  }

  template <class Predicate>
  std::string_view take_while(const Predicate& is_taken) {
    const std::size_t begin = at_;
    while (!is_at_end() && is_taken(text_[at_])) ++at_;
    return since(begin);
  }

 private:
  std::string_view text_;
  std::size_t at_ = 0;
  bool is_final_;
  bool is_waiting_ = false;
};

}  // namespace octavo::reply
