#include "sampling/schema/number_rules.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "sampling/automata/numbers.h"
#include "sampling/automata/regex.h"

namespace octavo::sampling::schema {
namespace {

constexpr int kMaxDecimals = 24;  // Enough for every float that Python prints without an exponent.
constexpr int kMaxExponent = 307;

Decimal decimal_of(const Json& number) {
  if (number.is_number_unsigned()) return Decimal(number.get<std::uint64_t>());
  return number.is_number_integer() ? Decimal(number.get<std::int64_t>()) : Decimal(number.get<double>());
}

Automaton within(const Bound& bound, bool is_integer) {
  Automaton numbers = numbers_beyond(decimal_of(*bound.value), bound.is_lower, bound.is_exclusive);
  if (is_integer || !bound.is_exclusive) return numbers;
  // A reader rounds the digits to a float, and must not get the bound itself.
  const double largest = std::numeric_limits<double>::max();
  const double nearest = std::nextafter(bound.value->get<double>(), bound.is_lower ? largest : -largest);
  return numbers & numbers_beyond(Decimal(nearest), bound.is_lower, false);
}

// The exponents at which all numbers of one sign, with one digit before the point, are within the bounds.
Automaton exponents_within(const std::vector<Bound>& bounds, bool is_negative) {
  const auto admits = [&](int exponent) {
    const Json power = Json::parse((is_negative ? "-1e" : "1e") + std::to_string(exponent));
    return std::ranges::all_of(bounds, [&](const Bound& bound) { return bound.admits(power); });
  };
  std::int64_t first = -kMaxExponent, last = kMaxExponent + 1;
  while (first < last && !admits(static_cast<int>(first))) ++first;
  while (first < last && !admits(static_cast<int>(last))) --last;
  return numbers_with(0) & numbers_beyond(Decimal(first), true, false) &
         numbers_beyond(Decimal(last), false, true);
}

// Lets a sign be followed by a zero, and a positive exponent have a plus, as in 1e-07 and 1e+20.
Automaton in_usual_spellings(const Automaton& exponents) {
  enum Place : std::uint8_t { start, after_sign, in_digits };
  using State = std::pair<Place, int>;
  const auto step = [&](State state, char32_t character) -> std::optional<State> {
    const auto [place, inner] = state;
    if (place == start && character == '+') return State{after_sign, inner};
    if (place != start && character == '-') return std::nullopt;
    if (place == after_sign && character == '0') return State{in_digits, inner};
    return State{character == '-' ? after_sign : in_digits, exponents.next(inner, character)};
  };
  Alphabet sets;
  for (const char32_t character : std::u32string_view(U"+-0123456789"))
    sets.push_back(CharacterSet::of(character));
  return Automaton::explore(alphabet_of(sets), State{start, 0}, step,
                            [&](State state) { return exponents.accepts(state.second); });
}

}  // namespace

std::vector<Sequence> number_rules(const Case& one, bool is_integer, StringRules& strings) {
  const std::vector<Bound> bounds = one.bounds();
  const std::vector<Node> steps = one.all("multipleOf");
  if (bounds.empty() && steps.empty()) {
    // The exponent is one that a float can hold.
    const std::string_view rest = is_integer ? "" : R"((\.\d+)?([eE][+-]?([0-2]?\d?\d|30[0-7]))?)";
    return {strings.plain(strings_containing(std::string(R"(^(?!-0$)-?(0|[1-9]\d*))").append(rest) + '$'))};
  }
  Automaton numbers = numbers_with(is_integer ? 0 : kMaxDecimals);
  for (const Bound& bound : bounds) numbers = numbers & within(bound, is_integer);
  for (const Node step : steps) numbers = numbers & multiples_of(decimal_of(*step));
  std::vector<Sequence> alternatives{strings.plain(numbers)};
  if (is_integer || !steps.empty()) return alternatives;
  const Sequence mantissa = strings.plain(strings_containing(R"(^[1-9](\.\d{1,17})?[eE]$)"));
  for (const bool is_negative : {false, true}) {
    alternatives.push_back((is_negative ? literal("-") : Sequence()) + mantissa +
                           strings.plain(in_usual_spellings(exponents_within(bounds, is_negative))));
  }
  return alternatives;
}

}  // namespace octavo::sampling::schema
