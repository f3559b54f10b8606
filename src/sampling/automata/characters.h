#pragma once

#include <compare>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

namespace octavo::sampling {

// A set of Unicode characters. It never holds a surrogate.
class CharacterSet {
 public:
  struct Range {
    char32_t first, last;
    auto operator<=>(const Range&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
  };

  CharacterSet() = default;
  CharacterSet(std::initializer_list<Range> ranges) : CharacterSet(std::vector(ranges)) {}
  explicit CharacterSet(const std::vector<Range>& ranges);

  static CharacterSet all() { return {{0, U'\U0010ffff'}}; }
  static CharacterSet of(char32_t character) { return {{character, character}}; }
  // The characters of a class in PCRE2's syntax, such as \p{Lu}. It takes some milliseconds.
  static CharacterSet matching(std::string_view character_class);

  std::span<const Range> ranges() const { return ranges_; }  // In order, with gaps between them.
  bool empty() const { return ranges_.empty(); }
  bool contains(char32_t character) const;

  CharacterSet with_both_cases() const;

  CharacterSet operator|(const CharacterSet& other) const;
  CharacterSet operator&(const CharacterSet& other) const { return ~(~*this | ~other); }
  CharacterSet operator~() const;
  auto operator<=>(const CharacterSet&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm

 private:
  std::vector<Range> ranges_;
};

// Groups of characters that an automaton treats alike. Every character is in exactly one.
using Alphabet = std::vector<CharacterSet>;

// The fewest groups that tell each of `sets` from the other characters.
Alphabet alphabet_of(std::span<const CharacterSet> sets);

}  // namespace octavo::sampling
