#pragma once

#include <cstdint>

#include "sampling/automata/automaton.h"

// Sets of numbers as JSON writes them, without an exponent.
namespace octavo::sampling {

// A number in decimal digits, which are exact where a float is not.
struct Decimal {
  explicit Decimal(std::int64_t value) : Decimal(std::to_string(value)) {}
  explicit Decimal(std::uint64_t value) : Decimal(std::to_string(value)) {}
  explicit Decimal(double value);  // The shortest digits that are read back as the value.

  bool is_negative = false;
  std::string whole, fraction;  // The fraction does not end in a zero.

 private:
  explicit Decimal(std::string_view text);
};

// All integers; or with `decimals`, all numbers that have at most as many. Zero has no sign.
Automaton numbers_with(int decimals);

// These two tell numbers apart, and may accept other text too. Intersect them with numbers_with.
Automaton numbers_beyond(const Decimal& bound, bool is_lower, bool is_exclusive);
Automaton multiples_of(const Decimal& step);

}  // namespace octavo::sampling
