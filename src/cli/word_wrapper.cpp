#include "cli/word_wrapper.h"

#include <utility>

#include "base/unicode.h"

namespace octavo::cli {
namespace {

constexpr int kTabColumns = 8;

}  // namespace

std::string WordWrapper::flush(int width) {
  int start = column_;
  for (const char space : spaces_) start += space == '\t' ? kTabColumns - start % kTabColumns : 1;
  if (width > 0 && column_ > 0 && !word_.empty() && start + word_columns_ > width) {
    spaces_ = "\n";
    start = 0;
  }
  column_ = start + std::exchange(word_columns_, 0);
  if (width > 0 && column_ > width) column_ = (column_ - 1) % width + 1;
  return std::exchange(spaces_, {}) + std::exchange(word_, {});
}

std::string WordWrapper::push(std::string_view text, int width) {
  std::string ready;
  while (!text.empty()) {
    const std::string_view character = text.substr(0, base::first_character_bytes(text));
    text.remove_prefix(character.size());
    const bool is_space = character == " " || character == "\t";
    const int columns = base::terminal_columns(base::first_code_point(character));
    if (character == "\n" || (!word_.empty() && (is_space || columns > 1 || word_columns_ >= width)))
      ready += flush(width);
    if (character == "\n") {
      ready += character;
      column_ = 0;
    } else if (is_space) {
      spaces_ += character;
    } else {
      word_ += character;
      word_columns_ += columns;
    }
  }
  return ready;
}

}  // namespace octavo::cli
