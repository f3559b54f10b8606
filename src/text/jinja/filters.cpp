#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text_file.h"
#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"

namespace octavo::jinja {
namespace {

using Input = const Value&;
using Options = const Arguments&;

Value call_method(const Value& object, TextView name, const Arguments& arguments) {
  return bind_method(object, name).call(arguments);
}

// Looks up a dotted path such as "a.b.0" in `item`. With no path, it returns the item itself.
Value follow_path(Value item, const Value& path) {
  if (path.is(Value::Type::undefined) || path.is(Value::Type::none)) return item;
  if (!path.is(Value::Type::text)) return get_item(item, path);
  for (const Value& part : call_method(path, U"split", {{"."}}).iterate()) {
    const Value index = apply_filter(U"int", part, {{nullptr}});
    item = get_item(item, index.is_integral() ? index : part);
  }
  return item;
}

Items follow_paths(Input input, const Value& path) {
  Items items = input.iterate();
  for (Value& item : items) item = follow_path(item, path);
  return items;
}

// The key function of sort, min, max and unique. `position` is the index of their case_sensitive argument.
auto sort_key(Options options, std::size_t position, Value path) {
  return [path = std::move(path),
          case_sensitive = options.get(position, U"case_sensitive").truthy()](Input item) {
    const Value key = follow_path(item, path);
    return case_sensitive || !key.is(Value::Type::text) ? key : Value(lower(key.text()));
  };
}

template <class Key>
Value sorted(Items items, bool reverse, const Key& key) {
  std::ranges::stable_sort(
      items, [&](Input a, Input b) { return reverse ? less(key(b), key(a)) : less(key(a), key(b)); });
  return items;
}

Value dictsort(Input input, Options options) {
  const std::int64_t by = options.get_or(1, U"by", "key").text() == U"value" ? 1 : 0;
  return sorted(pairs_of(input.entries()), options.get(2, U"reverse").truthy(), sort_key(options, 0, by));
}

template <bool kLargest>
Value extreme(Input input, Options options) {
  return get_item(sorted(input.iterate(), kLargest, sort_key(options, 0, options.get(1, U"attribute"))),
                  std::int64_t{0});
}

Value unique(Input input, Options options) {
  const auto key = sort_key(options, 0, options.get(1, U"attribute"));
  Entries seen;
  Items kept;
  for (const Value& item : input.iterate()) {
    assign(seen, key(item), {});
    if (seen.size() > kept.size()) kept.push_back(item);
  }
  return {std::move(kept), Value::Type::generator};
}

Arguments without_first(Options options, std::size_t count) {
  Arguments rest = options;
  rest.positional.erase(rest.positional.begin(),
                        rest.positional.begin() + static_cast<int>(std::min(count, rest.positional.size())));
  return rest;
}

enum class Passing { kept, dropped };
enum class Tested { item, attribute };

// The filters select, reject, selectattr and rejectattr.
template <Passing kPassing, Tested kTested>
Value select(Input input, Options options) {
  constexpr bool kByAttribute = kTested == Tested::attribute;
  const std::size_t test = kByAttribute ? 1 : 0;
  const Arguments rest = without_first(options, test + 1);
  Items kept;
  for (const Value& item : input.truthy() ? input.iterate() : Items()) {
    const Value subject = kByAttribute ? follow_path(item, options.get(0)) : item;
    const bool passes = test < options.positional.size() ? apply_test(options.get(test).text(), subject, rest)
                                                         : subject.truthy();
    if (passes == (kPassing == Passing::kept)) kept.push_back(item);
  }
  return {std::move(kept), Value::Type::generator};
}

Value map(Input input, Options options) {
  Items items = input.truthy() ? input.iterate() : Items();
  for (Value& item : items) {
    if (options.positional.empty()) {
      item = follow_path(item, options.get(0, U"attribute"));
      if (item.is(Value::Type::undefined)) item = options.get_or(0, U"default", item);
    } else {
      item = apply_filter(options.get(0).text(), item, without_first(options, 1));
    }
  }
  return {std::move(items), Value::Type::generator};
}

Value sum(Input input, Options options) {
  Value total = options.get_or(1, U"start", std::int64_t{0});
  for (const Value& item : follow_paths(input, options.get(0, U"attribute")))
    total = apply_operator(U"+", total, item);
  return total;
}

Text indentation(const Value& width) {
  return width.is(Value::Type::text) ? width.text() : apply_operator(U"*", " ", width).text();
}

// transformers replaces Jinja's tojson with this one, which does not escape HTML.
Value tojson(Input input, Options options) {
  JsonStyle style;
  style.ensure_ascii = options.get(0, U"ensure_ascii").truthy();
  if (const Value indent = options.get_or(1, U"indent", nullptr); !indent.is(Value::Type::none)) {
    style.indent = indentation(indent);
    style.item_separator = U",";
  }
  if (const Value separators = options.get(2, U"separators"); separators.truthy()) {
    style.item_separator = get_item(separators, std::int64_t{0}).text();
    style.key_separator = get_item(separators, std::int64_t{1}).text();
  }
  style.sort_keys = options.get(3, U"sort_keys").truthy();
  return to_json(input, style);
}

Value indent(Input input, Options options) {
  const Text margin = indentation(options.get_or(0, U"width", std::int64_t{4}));
  Items lines = call_method(input.text() + U'\n', U"splitlines", {}).items();
  for (Value& line : lines) {
    const bool indented = &line == lines.data() ? options.get(1, U"first").truthy()
                                                : line.length() > 0 || options.get(2, U"blank").truthy();
    if (indented) line = apply_operator(U"+", margin, line);
  }
  return join(lines, U"\n");
}

Value title(Input input, Options /*options*/) {
  Text out;
  for (const char32_t& letter : to_string(input)) {
    const bool starts =
        out.empty() || is_space(out.back()) || TextView(U"-({[<").find(out.back()) != Text::npos;
    out += starts ? upper({&letter, 1}) : lower({&letter, 1});
  }
  return out;
}

Value escape(Input input, Options /*options*/) {
  if (input.is_markup()) return input;
  Text text = to_string(input);
  // Each rule is one character followed by its replacement.
  for (const TextView rule : {U"&&amp;", U"<&lt;", U">&gt;", U"\"&#34;", U"'&#39;"}) {
    text = replace(text, rule.substr(0, 1), rule.substr(1));
  }
  return Value::markup(std::move(text));
}

template <class Number>
std::optional<Number> parse_number(TextView text) {
  const std::string digits = to_utf8(strip(text, Ends::both));
  Number number = 0;
  const auto [end, error] = std::from_chars(digits.data() + (digits.starts_with('+') ? 1 : 0),
                                            digits.data() + digits.size(), number);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

std::optional<double> to_real(Input input) {
  if (input.is_number() || input.is(Value::Type::undefined)) return input.number();
  return input.is(Value::Type::text) ? parse_number<double>(input.text()) : std::nullopt;
}

Value to_integer(Input input, Options options) {
  if (input.is_integral()) return input.integer();
  if (input.is(Value::Type::text)) {
    if (options.get_or(1, U"base", std::int64_t{10}).integer() != 10) fault("int takes only the base 10");
    // A float would round a long number.
    if (const auto whole = parse_number<std::int64_t>(input.text())) return *whole;
  }
  if (const auto real = to_real(input); real && std::abs(*real) < 0x1p62)
    return static_cast<std::int64_t>(*real);
  const Value otherwise = options.get(0, U"default");
  return otherwise.is(Value::Type::undefined) ? Value(std::int64_t{0}) : otherwise;
}

Value round(Input input, Options options) {
  const double unit = std::pow(10.0, options.get_or(0, U"precision", std::int64_t{0}).number());
  const Text method = options.get_or(1, U"method", "common").text();
  if (input.is_integral() && method == U"common" && unit >= 1) return input;
  const double scaled = input.number() * unit;
  return (method == U"ceil"    ? std::ceil(scaled)
          : method == U"floor" ? std::floor(scaled)
                               : std::nearbyint(scaled)) /
         unit;
}

Value with_default(Input input, Options options) {
  if (!input.is(Value::Type::undefined) && (input.truthy() || !options.get(1, U"boolean").truthy()))
    return input;
  const Value fallback = options.get(0, U"default_value");
  return options.positional.empty() && fallback.is(Value::Type::undefined) ? Value("") : fallback;
}

struct Filter {
  TextView name;
  Value (*apply)(Input, Options);
};

constexpr Filter kFilters[] = {
    {U"abs",
     [](Input in, Options) { return in.number() < 0 ? apply_operator(U"-", std::int64_t{0}, in) : in; }},
    {U"capitalize", [](Input in, Options) -> Value { return capitalize(to_string(in)); }},
    {U"count", [](Input in, Options) -> Value { return in.length(); }},
    {U"d", with_default},
    {U"default", with_default},
    {U"dictsort", dictsort},
    {U"e", escape},
    {U"escape", escape},
    {U"first", [](Input in, Options) { return get_item(in.iterate(), std::int64_t{0}); }},
    {U"float",
     [](Input in, Options options) {
       const auto real = to_real(in);
       return real ? Value(*real) : options.get_or(0, U"default", 0.0);
     }},
    {U"format",
     [](Input in, Options options) {
       return apply_operator(U"%", to_string(in), {options.positional, Value::Type::tuple});
     }},
    {U"indent", indent},
    {U"int", to_integer},
    {U"items",
     [](Input in, Options) {
       return Value(in.is(Value::Type::undefined) ? Items() : pairs_of(in.entries()), Value::Type::generator);
     }},
    {U"join",
     [](Input in, Options options) -> Value {
       return join(follow_paths(in, options.get(1, U"attribute")), to_string(options.get(0, U"d")));
     }},
    {U"last", [](Input in, Options) { return get_item(in.iterate(), std::int64_t{-1}); }},
    {U"length", [](Input in, Options) -> Value { return in.length(); }},
    {U"list", [](Input in, Options) -> Value { return in.iterate(); }},
    {U"lower", [](Input in, Options) -> Value { return lower(to_string(in)); }},
    {U"map", map},
    {U"max", extreme<true>},
    {U"min", extreme<false>},
    {U"reject", select<Passing::dropped, Tested::item>},
    {U"rejectattr", select<Passing::dropped, Tested::attribute>},
    {U"replace",
     [](Input in, Options options) -> Value {
       return replace(to_string(in), to_string(options.get(0, U"old")), to_string(options.get(1, U"new")),
                      options.get_or(2, U"count", kUnlimited).integer());
     }},
    {U"reverse",
     [](Input in, Options) {
       return get_slice(in.is(Value::Type::text) ? in : Value(in.iterate(), Value::Type::generator), nullptr,
                        nullptr, std::int64_t{-1});
     }},
    {U"round", round},
    {U"safe", [](Input in, Options) { return Value::markup(to_string(in)); }},
    {U"select", select<Passing::kept, Tested::item>},
    {U"selectattr", select<Passing::kept, Tested::attribute>},
    {U"sort",
     [](Input in, Options options) {
       return sorted(in.iterate(), options.get(0, U"reverse").truthy(),
                     sort_key(options, 1, options.get(2, U"attribute")));
     }},
    {U"string", [](Input in, Options) -> Value { return to_string(in); }},
    {U"sum", sum},
    {U"title", title},
    {U"tojson", tojson},
    {U"trim", [](Input in, Options options) { return call_method(to_string(in), U"strip", options); }},
    {U"unique", unique},
    {U"upper", [](Input in, Options) -> Value { return upper(to_string(in)); }},
};

}  // namespace

Value apply_filter(TextView name, const Value& input, const Arguments& arguments) {
  const auto* found = std::ranges::find(kFilters, name, &Filter::name);
  if (found == std::end(kFilters)) fault("the filter '{}' is not supported", base::printable(to_utf8(name)));
  return found->apply(input, arguments);
}

}  // namespace octavo::jinja
