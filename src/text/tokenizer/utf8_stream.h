#pragma once

#include <array>
#include <string>
#include <string_view>

namespace octavo::text {

// Turns a stream of bytes into valid UTF-8. It holds back an incomplete character, and replaces a malformed
// one with U+FFFD.
class Utf8Stream {
 public:
  void push(std::string_view bytes, std::string& out);
  void finish(std::string& out);

 private:
  bool continues(unsigned char byte) const;

  std::array<char, 4> held_{};
  int held_count_ = 0;
};

}  // namespace octavo::text
