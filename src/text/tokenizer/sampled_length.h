#pragma once

#include <cstddef>
#include <string_view>

// Tells that an input has too many tokens by tokenising only a sample of it.
namespace octavo::text {

// The longest beginning of at most `count` bytes that cuts no character.
inline std::string_view first_bytes(std::string_view text, std::size_t count) {
  while (count > 0 && count < text.size() && static_cast<unsigned char>(text[count]) >> 6U == 2) --count;
  return text.substr(0, count);
}

// Tries samples of doubling size, until one has well over `limit` tokens or the next would be most of the
// input. exceeds(bytes, tokens) says whether a sample of `bytes` has more than `tokens`.
template <class Exceeds>
bool sample_is_far_over(std::size_t input_bytes, std::size_t limit, const Exceeds& exceeds) {
  constexpr std::size_t kCutTokens = 1024;   // Far more tokens than cutting a text can add to it.
  constexpr std::size_t kBytesPerToken = 5;  // Above that of prose, so that the first sample mostly decides.
  if (limit >= input_bytes) return false;
  const std::size_t tokens = limit + kCutTokens;
  for (std::size_t bytes = tokens * kBytesPerToken; bytes < input_bytes / 2; bytes *= 2) {
    if (exceeds(bytes, tokens)) return true;
  }
  return false;
}

}  // namespace octavo::text
