#include "sampling/schema/string_rules.h"

#include <fmt/core.h>

namespace octavo::sampling::schema {
namespace {

// XGrammar computes a mask for each state that an answer meets. So a maximum length is counted in the states
// only while they stay this few, and otherwise by a check.
constexpr std::int64_t kMaxCountingStates = 400;

// A class with more ranges is a rule of its own, although XGrammar's masks are then slower.
constexpr std::size_t kMaxInlineRanges = 16;

bool is_small(const Automaton& text, int max_length) {
  return std::int64_t{text.size()} * max_length <= kMaxCountingStates;
}

bool accepts_everything(const Automaton& text) {
  return text.size() == 1 && !text.empty() && text.edges(0)[0] == CharacterSet::all();
}

Sequence hex_digit(char32_t first, char32_t last) {
  const char32_t low = std::max(first, U'\x0a') - 10, high = last - 10;
  CharacterSet digits{{'0' + first, std::min<char32_t>('0' + last, '9')}};
  if (last >= 10) digits = digits | CharacterSet{{'a' + low, 'a' + high}, {'A' + low, 'A' + high}};
  return any_of(digits);
}

// The hexadecimal numbers from `first` to `last`, in four digits.
std::vector<Sequence> hex_numbers(char32_t first, char32_t last) {
  std::vector<Sequence> alternatives;
  while (first <= last) {
    unsigned shift = 0;  // The digits below this bit are free, and the one at it has a range.
    while (shift < 12 && first % (16U << shift) == 0 && first + (16U << shift) - 1 <= last) shift += 4;
    const char32_t digit = (first >> shift) % 16, count = std::min(16 - digit, (last - first + 1) >> shift);
    Sequence digits;
    for (const unsigned place : {12U, 8U, 4U, 0U}) {
      const char32_t low = (first >> place) % 16;
      digits = digits + hex_digit(low, place < shift ? 15 : place == shift ? low + count - 1 : low);
    }
    alternatives.push_back(std::move(digits));
    first += count << shift;
  }
  return alternatives;
}

}  // namespace

Sequence StringRules::plain(const Automaton& text) { return states(text, false); }

Sequence StringRules::quoted(const Automaton& text, CountRange length) {
  if (!length.allows_up_to(length.min)) return rules_.add();
  const Sequence quote = literal("\"");
  if (accepts_everything(text)) {
    if (length.min > 0 || length.max) {
      const std::string max = length.max ? std::to_string(*length.max) : "";
      return quote + Sequence{fmt::format(" json_character{{{},{}}}", length.min, max)} + quote;
    }
    if (!any_string_) any_string_ = quote + states(text, true);
    return *any_string_;
  }
  if (!length.max || is_small(text, *length.max))
    return quote + states(text.with_length(length.min, length.max), true);
  const Automaton long_enough = text.with_length(length.min, std::nullopt);
  if (long_enough.distance(0) > *length.max) return rules_.add();
  return start_of(LengthLimit(long_enough, *length.max, true), "\"") + states(long_enough, true);
}

Sequence StringRules::delimited(std::string_view opening, const Automaton& text, CountRange length,
                                std::string_view closing) {
  const Automaton long_enough = text.with_length(length.min, std::nullopt);
  const Automaton whole = long_enough.followed_by(closing);
  if (!length.max) return literal(opening) + plain(whole);
  if (long_enough.distance(0) > *length.max) return rules_.add();
  return start_of(LengthLimit(whole, *length.max + static_cast<int>(closing.size()), false), opening) +
         plain(whole);
}

Sequence StringRules::start_of(Check check, std::string_view opening) {
  const std::string name = fmt::format("octavo_check_{}", checks_.size());
  checks_.emplace(name, std::move(check));
  return rules_.add({literal(opening)}, name);
}

// The closing quote is inside the rules, so that XGrammar can decide nearly every token in advance.
Sequence StringRules::states(const Automaton& text, bool is_quoted) {
  std::vector<Rule> rules;
  rules.reserve(text.size());
  for (int state = 0; state < text.size(); ++state) rules.push_back(rules_.add());
  for (int state = 0; state < text.size(); ++state) {
    if (text.accepts(state)) rules_.extend(rules[state], is_quoted ? literal("\"") : Sequence());
    for (const auto& [next, characters] : text.edges(state)) {
      for (const Sequence& spelling : spellings(characters, is_quoted))
        rules_.extend(rules[state], spelling + rules[next]);
    }
  }
  return rules.front();
}

std::vector<Sequence> StringRules::spellings(const CharacterSet& characters, bool is_quoted) {
  if (const auto known = spellings_.find({characters, is_quoted}); known != spellings_.end())
    return known->second;
  const CharacterSet ascii{{0, 0x7f}}, unescaped{{' ', '!'}, {'#', '['}, {']', U'\U0010ffff'}};
  CharacterSet direct = is_quoted ? characters & unescaped : characters;
  std::vector<Sequence> result;
  if (const CharacterSet wide = direct & ~ascii; wide.ranges().size() > kMaxInlineRanges) {
    result.push_back(rules_.add({any_of(wide)}));
    direct = direct & ascii;
  }
  if (!direct.empty()) result.push_back(any_of(direct));
  const CharacterSet escaped = characters & escapable_characters();
  if (is_quoted && !escaped.empty())
    result.push_back(literal("\\") + escapes(characters == CharacterSet::all() ? characters : escaped));
  return spellings_[{characters, is_quoted}] = result;
}

// What may follow a backslash.
Sequence StringRules::escapes(const CharacterSet& characters) {
  constexpr std::string_view kCharacters = "\"\\/\b\f\n\r\t", kLetters = "\"\\/bfnrt";
  const Rule escape = rules_.add();
  for (std::size_t index = 0; index < kCharacters.size(); ++index) {
    if (characters.contains(kCharacters[index])) rules_.extend(escape, literal(kLetters.substr(index, 1)));
  }
  const CharacterSet astral{{0x10000, 0x10ffff}}, basic = characters & ~astral;
  for (const auto [first, last] : basic.ranges()) {
    for (const Sequence& digits : hex_numbers(first, last)) rules_.extend(escape, literal("u") + digits);
  }
  if ((characters & astral) == astral) {
    rules_.extend(escape, literal("u") + hex_numbers(0xd800, 0xdbff).front() + literal("\\u") +
                              hex_numbers(0xdc00, 0xdfff).front());
  }
  return escape;
}

}  // namespace octavo::sampling::schema
