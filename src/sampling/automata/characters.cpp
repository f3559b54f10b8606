#include "sampling/automata/characters.h"

#include <algorithm>
#include <map>

#include "base/unicode.h"
#include "text/tokenizer/regex.h"

namespace octavo::sampling {
namespace {

constexpr char32_t kBeforeSurrogates = 0xd7ff, kAfterSurrogates = 0xe000, kLastCharacter = 0x10ffff;

struct CasePair {
  char32_t upper, lower;
};

// Leaves out the signs that become ASCII letters, such as the Kelvin sign, which nobody means by [a-z].
std::vector<CasePair> case_pairs() {
  constexpr char32_t kLastAscii = 0x7f, kLastWithCase = 0x1ffff;
  std::vector<CasePair> pairs;
  for (char32_t upper = 0; upper <= kLastWithCase; ++upper) {
    const char32_t lower = base::lower_case(upper);
    if (lower != upper && (lower <= kLastAscii) == (upper <= kLastAscii)) pairs.push_back({upper, lower});
  }
  return pairs;
}

}  // namespace

CharacterSet::CharacterSet(const std::vector<Range>& ranges) {
  std::vector<Range> parts;
  for (const auto [first, last] : ranges) {
    parts.push_back({first, std::min(last, kBeforeSurrogates)});
    parts.push_back({std::max(first, kAfterSurrogates), std::min(last, kLastCharacter)});
  }
  std::erase_if(parts, [](Range range) { return range.first > range.last; });
  std::ranges::sort(parts);
  for (const Range part : parts) {
    if (ranges_.empty() || part.first > ranges_.back().last + 1) ranges_.push_back(part);
    ranges_.back().last = std::max(ranges_.back().last, part.last);
  }
}

CharacterSet CharacterSet::matching(std::string_view character_class) {
  const text::Regex run(std::string(character_class) + '+');
  const CharacterSet everything = all();
  std::string text;
  for (const auto [first, last] : everything.ranges()) {
    for (char32_t character = first; character <= last; ++character) base::append_utf8(text, character);
  }
  std::vector<text::ByteRange> matches;
  run.find_all(text, matches);
  std::vector<Range> ranges;
  for (const auto [begin, end] : matches) {
    const char32_t next =
        end < text.size() ? base::first_code_point({&text[end], text.size() - end}) : kLastCharacter + 1;
    ranges.push_back({base::first_code_point({&text[begin], end - begin}), next - 1});
  }
  return CharacterSet(ranges);
}

CharacterSet CharacterSet::with_both_cases() const {
  static const std::vector<CasePair> kPairs = case_pairs();
  std::vector<Range> ranges = ranges_;
  for (const auto [upper, lower] : kPairs) {
    if (contains(upper) != contains(lower)) ranges.insert(ranges.end(), {{upper, upper}, {lower, lower}});
  }
  return CharacterSet(ranges);
}

bool CharacterSet::contains(char32_t character) const {
  const auto range = std::ranges::lower_bound(ranges_, character, {}, &Range::last);
  return range != ranges_.end() && range->first <= character;
}

CharacterSet CharacterSet::operator|(const CharacterSet& other) const {
  std::vector<Range> both = ranges_;
  both.insert(both.end(), other.ranges_.begin(), other.ranges_.end());
  return CharacterSet(both);
}

CharacterSet CharacterSet::operator~() const {
  std::vector<Range> gaps;
  char32_t next = 0;
  for (const auto [first, last] : ranges_) {
    if (first > next) gaps.push_back({next, first - 1});
    next = last + 1;
  }
  gaps.push_back({next, kLastCharacter});
  return CharacterSet(gaps);
}

Alphabet alphabet_of(std::span<const CharacterSet> sets) {
  // At each character where some set begins or ends, the indices of those sets.
  std::map<char32_t, std::vector<std::size_t>> borders{{0, {}}, {kLastCharacter + 1, {}}};
  for (std::size_t index = 0; index < sets.size(); ++index) {
    for (const auto [first, last] : sets[index].ranges()) {
      borders[first].push_back(index);
      borders[last + 1].push_back(index);
    }
  }
  std::map<std::vector<bool>, std::vector<CharacterSet::Range>> groups;
  std::vector<bool> is_inside(sets.size());
  for (auto border = borders.begin(); border->first <= kLastCharacter; ++border) {
    for (const std::size_t index : border->second) is_inside[index].flip();
    groups[is_inside].push_back({border->first, std::next(border)->first - 1});
  }
  Alphabet alphabet;
  for (auto& entry : groups) alphabet.emplace_back(std::move(entry.second));
  std::erase(alphabet, CharacterSet());
  return alphabet;
}

}  // namespace octavo::sampling
