#include "sampling/automata/numbers.h"

#include <fmt/core.h>

#include <array>
#include <charconv>

#include "sampling/automata/regex.h"

namespace octavo::sampling {
namespace {

constexpr int kMaxStepDigits = 9;

Alphabet number_alphabet() {
  Alphabet sets;
  for (const char32_t character : std::u32string_view(U"-.0123456789"))
    sets.push_back(CharacterSet::of(character));
  return alphabet_of(sets);
}

bool is_digit(char32_t character) { return character >= '0' && character <= '9'; }

int sign_of(std::ptrdiff_t difference) { return static_cast<int>(difference > 0) - (difference < 0); }

std::string fixed_notation(double value) {
  std::array<char, 400> text{};  // The smallest double has 324 decimals.
  return {text.data(),
          std::to_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed).ptr};
}

// Compares the digits read so far with those of a bound.
struct Comparison {
  bool is_negative = false;
  bool is_in_fraction = false;
  int digits = 0;  // Of the current part, up to one more than the bound has.
  int order = 0;   // Of the magnitudes, by the first digit that differs.
  auto operator<=>(const Comparison&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm

  // Of two whole parts, the longer one is larger.
  Comparison at_point(const Decimal& bound) const {
    if (is_in_fraction) return *this;
    const int by_length = sign_of(digits - std::ssize(bound.whole));
    return {is_negative, true, 0, by_length != 0 ? by_length : order};
  }

  Comparison after_digit(char32_t digit, const Decimal& bound) const {
    if (is_in_fraction && order != 0) return *this;
    const std::string& part = is_in_fraction ? bound.fraction : bound.whole;
    const int other = digits < std::ssize(part) ? static_cast<unsigned char>(part[digits]) : '0';
    return {is_negative, is_in_fraction, std::min(digits, static_cast<int>(part.size())) + 1,
            order != 0 ? order : sign_of(static_cast<int>(digit) - other)};
  }

  // The sign of the whole number minus the bound.
  int result(const Decimal& bound) const {
    const int sign = is_negative ? -1 : 1;
    if (is_negative != bound.is_negative) return sign;
    const Comparison end = at_point(bound);
    return sign * (end.order == 0 && end.digits < std::ssize(bound.fraction) ? -1 : end.order);
  }
};

}  // namespace

Decimal::Decimal(double value) : Decimal(fixed_notation(value == 0 ? 0.0 : value)) {}

Decimal::Decimal(std::string_view text) : is_negative(text.starts_with('-')) {
  text.remove_prefix(is_negative ? 1 : 0);
  whole = text.substr(0, text.find('.'));
  if (whole.size() < text.size()) fraction = text.substr(whole.size() + 1);
}

Automaton numbers_with(int decimals) {
  return strings_containing(fmt::format(R"(^(?!-[0.]*$)-?(0|[1-9]\d*){}$)",
                                        decimals > 0 ? fmt::format(R"((\.\d{{1,{}}})?)", decimals) : ""));
}

Automaton numbers_beyond(const Decimal& bound, bool is_lower, bool is_exclusive) {
  const auto step = [&](const Comparison& state, char32_t character) -> std::optional<Comparison> {
    if (is_digit(character)) return state.after_digit(character, bound);
    if (character == '.') return state.at_point(bound);
    if (character == '-') return Comparison{.is_negative = true};
    return std::nullopt;
  };
  return Automaton::explore(number_alphabet(), Comparison(), step, [&](const Comparison& state) {
    const int order = state.result(bound);
    return order == 0 ? !is_exclusive : (order > 0) == is_lower;
  });
}

// Both the number and the step are scaled by the power of ten that makes the step whole.
Automaton multiples_of(const Decimal& step) {
  std::string digits = step.whole + step.fraction;
  digits.erase(0, digits.find_first_not_of('0'));
  if (digits.size() > kMaxStepDigits) throw Unenforceable("a multipleOf with more than 9 digits");
  const std::int64_t modulus = std::stoll(digits);
  const int scale = static_cast<int>(step.fraction.size());
  constexpr int kInWholePart = -1;
  using State = std::pair<std::int64_t, int>;  // The remainder, and the number of decimals read.
  const auto next = [&](State state, char32_t character) -> std::optional<State> {
    const auto [remainder, decimals] = state;
    if (character == '-' || (character == '0' && decimals == scale)) return state;
    if (character == '.') return State{remainder, 0};
    if (!is_digit(character) || decimals == scale) return std::nullopt;
    return State{(remainder * 10 + character - '0') % modulus, decimals + (decimals == kInWholePart ? 0 : 1)};
  };
  return Automaton::explore(number_alphabet(), State{0, kInWholePart}, next, [&](State state) {
    for (int decimals = std::max(state.second, 0); decimals < scale; ++decimals)
      state.first = state.first * 10 % modulus;
    return state.first == 0;
  });
}

}  // namespace octavo::sampling
