#include "text/jinja/globals.h"

#include <fmt/chrono.h>
#include <array>
#include <ctime>

#include "text/jinja/printing.h"

namespace octavo::jinja {
namespace {

constexpr std::size_t kMaxRange = 100'000;  // The same limit as in Jinja's sandbox.

Value make_range(const Arguments& arguments) {
  const bool has_start = arguments.positional.size() > 1;
  const std::int64_t stop = arguments.get(has_start ? 1 : 0).integer();
  const std::int64_t step = arguments.get_or(2, {}, std::int64_t{1}).integer();
  if (step == 0) fault("a range has step 0");
  Items items;
  for (std::int64_t i = has_start ? arguments.get(0).integer() : 0; step > 0 ? i < stop : i > stop;) {
    if (items.size() == kMaxRange) fault("a range has more than {} numbers", kMaxRange);
    items.emplace_back(i);
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return items;
}

Entries make_entries(const Arguments& arguments) {
  const Value first = arguments.get(0);
  Entries entries = first.is(Value::Type::dict) ? first.entries() : Entries();
  for (const Value& pair : first.has_items() ? first.items() : Items()) {
    if (pair.items().size() != 2) fault("a dict is made of pairs");
    assign(entries, pair.items()[0], pair.items()[1]);
  }
  for (const auto& [name, value] : arguments.named) assign(entries, name, value);
  return entries;
}

Value format_now(const Arguments& arguments) {
  const std::tm local = fmt::localtime(std::time(nullptr));
  std::array<char, 1024> text{};
  const std::size_t size =
      std::strftime(text.data(), text.size(), to_utf8(arguments.get(0).text()).c_str(), &local);
  return to_text({text.data(), size});
}

}  // namespace

Entries make_globals(std::deque<Namespace>& namespaces) {
  Entries globals;
  const auto define = [&](const char* name, Function function) {
    globals.emplace_back(name, Value(std::move(function), {}));
  };
  define("range", make_range);
  define("dict", make_entries);
  define("strftime_now", format_now);
  define("namespace", [&namespaces](const Arguments& arguments) {
    namespaces.push_back({make_entries(arguments)});
    return Value(namespaces.back());
  });
  define("raise_exception",
         [](const Arguments& arguments) -> Value { throw Refusal(to_utf8(to_string(arguments.get(0)))); });
  return globals;
}

}  // namespace octavo::jinja
