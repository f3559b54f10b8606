#include "text/tokenizer/character_map.h"

#include "base/byte_reader.h"
#include "base/fail.h"
#include "base/text_file.h"
#include "base/unicode.h"

namespace octavo::text {

CharacterMap::CharacterMap(std::string_view bytes) {
  base::ByteReader reader(std::as_bytes(std::span(bytes)), "the tokenizer's character map");
  units_ = reader.read_array<std::uint32_t>(reader.read<std::uint32_t>() / sizeof(std::uint32_t));
  replacements_ = base::as_text(reader.rest());
  if (units_.empty() || !base::is_utf8(replacements_))
    fail(ErrorKind::bad_file, "the tokenizer's character map is damaged; download the model again");
}

// A unit of the trie has its byte in bits 0 to 7, and in bit 8 whether a key ends there. Bits 10 and up are
// the offset of its children, which bit 9 scales by 256.
std::optional<std::string_view> CharacterMap::replacement_of_shortest_prefix(std::string_view text) const {
  constexpr std::uint32_t kIsValue = 1U << 31U, kHasValue = 1U << 8U;
  const auto offset = [](std::uint32_t unit) { return (unit >> 10U) << ((unit & (1U << 9U)) >> 6U); };
  std::size_t node = offset(units_[0]);
  for (const unsigned char byte : text) {
    node ^= byte;
    if (byte == 0 || node >= units_.size() || (units_[node] & (kIsValue | 0xffU)) != byte) break;
    const std::uint32_t unit = units_[node];
    node ^= offset(unit);
    if ((unit & kHasValue) == 0 || node >= units_.size()) continue;
    const std::size_t start = units_[node] & ~kIsValue;
    if (start < replacements_.size() && base::is_utf8(&replacements_[start])) return &replacements_[start];
  }
  return std::nullopt;
}

std::string CharacterMap::apply(std::string_view text) const {
  constexpr std::size_t kLongestWholeGrapheme = 5;  // In bytes. Longer ones go character by character.
  std::string out;
  while (!text.empty()) {
    std::string_view grapheme = text.substr(0, base::first_grapheme_bytes(text));
    text.remove_prefix(grapheme.size());
    if (const auto whole = replacement_of_shortest_prefix(grapheme);
        whole && grapheme.size() <= kLongestWholeGrapheme) {
      out += *whole;
      continue;
    }
    while (!grapheme.empty()) {
      const std::string_view character = grapheme.substr(0, base::first_character_bytes(grapheme));
      out += replacement_of_shortest_prefix(character).value_or(character);
      grapheme.remove_prefix(character.size());
    }
  }
  return out;
}

}  // namespace octavo::text
