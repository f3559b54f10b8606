#pragma once

#include <string>
#include <string_view>

namespace octavo::cli {

// Breaks streamed text into lines at spaces, and between wide characters such as Chinese ones. It holds the
// latest word back until it ends. A word that is longer than a line is left to the terminal.
class WordWrapper {
 public:
  // Takes valid UTF-8, and returns what can be printed now. With a width of 0 nothing is wrapped.
  std::string push(std::string_view text, int width);
  std::string flush(int width);

 private:
  std::string spaces_, word_;  // They are held back, in this order.
  int word_columns_ = 0;
  int column_ = 0;
};

}  // namespace octavo::cli
