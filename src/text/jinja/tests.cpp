// Jinja's tests: what may follow `is`.

#include <array>

#include "base/text_file.h"
#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"

namespace octavo::jinja {

bool apply_test(TextView name, const Value& input, const Arguments& arguments) {
  using Type = Value::Type;
  constexpr std::array<std::pair<TextView, Type>, 7> kTypeTests{{{U"undefined", Type::undefined},
                                                                 {U"none", Type::none},
                                                                 {U"boolean", Type::boolean},
                                                                 {U"integer", Type::integer},
                                                                 {U"float", Type::real},
                                                                 {U"string", Type::text},
                                                                 {U"mapping", Type::dict}}};
  for (const auto& [word, type] : kTypeTests) {
    if (name == word) return input.is(type);
  }
  constexpr std::array<std::array<TextView, 3>, 7> kOperatorTests{{{U"==", U"eq", U"equalto"},
                                                                   {U"!=", U"ne"},
                                                                   {U"<", U"lt", U"lessthan"},
                                                                   {U"<=", U"le"},
                                                                   {U">", U"gt", U"greaterthan"},
                                                                   {U">=", U"ge"},
                                                                   {U"in"}}};
  for (const auto& words : kOperatorTests) {
    if (name == words[0] || name == words[1] || name == words[2]) {
      return apply_operator(words[0], input, arguments.get(0)).truthy();
    }
  }
  const bool iterable =
      input.has_items() || input.is(Type::text) || input.is(Type::dict) || input.is(Type::undefined);
  const auto has_remainder = [&](const Value& divisor) {
    return apply_operator(U"%", input, divisor).truthy();
  };
  if (name == U"defined") return !input.is(Type::undefined);
  if (name == U"true" || name == U"false")
    return input.is(Type::boolean) && input.truthy() == (name == U"true");
  if (name == U"number") return input.is_number();
  if (name == U"iterable") return iterable;
  if (name == U"sequence") return iterable && !input.is(Type::generator);
  if (name == U"callable") return input.is(Type::function) || input.is(Type::undefined);
  if (name == U"sameas") return input.type() == arguments.get(0).type() && equal(input, arguments.get(0));
  if (name == U"odd" || name == U"even") return has_remainder(std::int64_t{2}) == (name == U"odd");
  if (name == U"divisibleby") return !has_remainder(arguments.get(0));
  if (name == U"lower" || name == U"upper") {
    const Text text = to_string(input);
    return lower(text) != upper(text) && text == (name == U"lower" ? lower(text) : upper(text));
  }
  fault("the test '{}' is not supported", base::printable(to_utf8(name)));
}

}  // namespace octavo::jinja
