#include "text/tokenizer/utf8_stream.h"

#include <bit>

namespace octavo::text {

// Whether `byte` can continue the incomplete character. Four lead bytes narrow the range of the second byte,
// to exclude overlong forms, surrogates and code points above U+10FFFF.
bool Utf8Stream::continues(unsigned char byte) const {
  const int lead = held_count_ == 1 ? static_cast<unsigned char>(held_[0]) : 0;
  const int lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const int highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  return byte >= lowest && byte <= highest;
}

void Utf8Stream::push(std::string_view bytes, std::string& out) {
  for (const unsigned char byte : bytes) {
    if (held_count_ > 0 && !continues(byte)) finish(out);
    held_[held_count_++] = static_cast<char>(byte);
    const auto lead = static_cast<unsigned char>(held_[0]);
    if (lead >= 0x80 && (lead < 0xc2 || lead > 0xf4)) {
      finish(out);
    } else if (held_count_ >= std::countl_one(lead)) {
      out.append(held_.data(), held_count_);
      held_count_ = 0;
    }
  }
}

void Utf8Stream::finish(std::string& out) {
  if (held_count_ > 0) out += "\uFFFD";
  held_count_ = 0;
}

}  // namespace octavo::text
