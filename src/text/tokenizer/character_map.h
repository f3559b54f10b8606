#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace octavo::text {

// SentencePiece's precompiled normaliser: a double-array trie from characters to their replacements. It is
// applied as the tokenizers library does it, one grapheme at a time.
class CharacterMap {
 public:
  // The bytes are the trie's size, the trie, and the replacements, each of which ends in a NUL.
  explicit CharacterMap(std::string_view bytes);

  std::string apply(std::string_view text) const;

 private:
  std::optional<std::string_view> replacement_of_shortest_prefix(std::string_view text) const;

  std::vector<std::uint32_t> units_;
  std::string replacements_;
};

}  // namespace octavo::text
