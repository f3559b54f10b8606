// The methods of Python's strings, dicts and lists. As in transformers, none may change its object.

#include <algorithm>
#include <span>

#include "base/unicode.h"
#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"

namespace octavo::jinja {
namespace {

struct Method {
  TextView name;
  Value (*call)(const Value& self, const Arguments& arguments);
};

template <Ends kEnds>
Value strip_method(const Value& self, const Arguments& arguments) {
  const Value letters = arguments.get_or(0, U"chars", nullptr);
  return strip(self.text(), kEnds, letters.is(Value::Type::none) ? nullptr : &letters.text());
}

// The part of a string or a list that a search's second and third arguments select.
Value searched_part(const Value& self, const Arguments& arguments) {
  if (arguments.positional.size() < 2) return self;
  return get_slice(self, arguments.get_or(1, {}, nullptr), arguments.get_or(2, {}, nullptr), nullptr);
}

std::int64_t searched_start(const Value& self, const Arguments& arguments) {
  return get_slice(self, nullptr, arguments.get_or(1, {}, std::int64_t{0}), nullptr).length();
}

template <bool kFromEnd>
Value find_method(const Value& self, const Arguments& arguments) {
  const Value part = searched_part(self, arguments), wanted = arguments.get(0);
  const std::size_t at = kFromEnd ? part.text().rfind(wanted.text()) : part.text().find(wanted.text());
  return at == Text::npos ? -1 : searched_start(self, arguments) + static_cast<std::int64_t>(at);
}

Value index_method(const Value& self, const Arguments& arguments) {
  const Value part = searched_part(self, arguments);
  const auto found =
      std::ranges::find_if(part.items(), [&](const Value& item) { return equal(item, arguments.get(0)); });
  if (found == part.items().end()) fault("index finds no such item");
  return searched_start(self, arguments) + std::int64_t{found - part.items().begin()};
}

template <bool kAtStart>
Value has_affix(const Value& self, const Arguments& arguments) {
  const Value given = arguments.get(0), part = searched_part(self, arguments);
  return std::ranges::any_of(given.has_items() ? given.items() : Items{given}, [&](const Value& affix) {
    return kAtStart ? part.text().starts_with(affix.text()) : part.text().ends_with(affix.text());
  });
}

// An empty separator stands for any run of white space.
Items split_text(TextView text, TextView separator, std::int64_t max_splits) {
  Items parts;
  for (; max_splits != 0 && parts.size() <= kMaxItems; --max_splits) {
    if (separator.empty()) text = strip(text, Ends::left);
    const std::size_t at =
        separator.empty() ? std::ranges::find_if(text, is_space) - text.begin() : text.find(separator);
    if (at >= text.size()) break;
    parts.emplace_back(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  if (separator.empty()) text = strip(text, Ends::left);
  if (!separator.empty() || !text.empty()) parts.emplace_back(text);
  return parts;
}

Value split_method(const Value& self, const Arguments& arguments) {
  return split_text(self.text(), arguments.get_or(0, U"sep", "").text(),
                    arguments.get_or(1, U"maxsplit", kUnlimited).integer());
}

Value rsplit_method(const Value& self, const Arguments& arguments) {
  const auto reversed = [](const Value& value) {
    return get_slice(value, nullptr, nullptr, std::int64_t{-1});
  };
  Items parts = split_text(reversed(self).text(), reversed(arguments.get_or(0, U"sep", "")).text(),
                           arguments.get_or(1, U"maxsplit", kUnlimited).integer());
  std::ranges::transform(parts, parts.begin(), reversed);
  return reversed(std::move(parts));
}

Value split_lines(const Value& self, const Arguments& arguments) {
  const bool keeps_ends = arguments.get(0, U"keepends").truthy();
  Items lines;
  for (TextView rest = self.text(); !rest.empty() && lines.size() <= kMaxItems;) {
    const std::size_t end =
        std::min(rest.find_first_of(U"\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"), rest.size());
    const std::size_t next = std::min(end + (rest.substr(end).starts_with(U"\r\n") ? 2 : 1), rest.size());
    lines.emplace_back(rest.substr(0, keeps_ends ? next : end));
    rest.remove_prefix(next);
  }
  return lines;
}

Value title_method(const Value& self, const Arguments& /*arguments*/) {
  Text out;
  bool in_word = false;
  for (const char32_t& letter : self.text()) {
    const TextView one(&letter, 1);
    out += in_word ? lower(one) : upper(one);
    in_word = lower(one) != upper(one);
  }
  return out;
}

// Python's str.format, for the fields {}, {0} and {name}.
Value format_method(const Value& self, const Arguments& arguments) {
  Text out;
  std::size_t next = 0;
  TextView rest = self.text();
  for (auto at = rest.find_first_of(U"{}"); at != rest.npos; at = rest.find_first_of(U"{}")) {
    append(out, rest.substr(0, at));
    rest.remove_prefix(at);
    if (rest.starts_with(U"{{") || rest.starts_with(U"}}")) {
      out += rest[0];
      rest.remove_prefix(2);
      continue;
    }
    const std::size_t close = rest.find(U'}', 1);
    const TextView field = rest.substr(1, close - 1);
    const Value value = arguments.get(field.empty()       ? next++
                                      : field.size() == 1 ? unmarked(field[0]) - U'0'
                                                          : -1,
                                      field);
    if (close == rest.npos || value.is(Value::Type::undefined)) fault("format has no value for a field");
    append(out, to_string(value));
    rest.remove_prefix(close + 1);
  }
  return out.append(rest);
}

using Self = const Value&;
using Given = const Arguments&;

constexpr Method kTextMethods[] = {
    {U"strip", strip_method<Ends::both>},
    {U"lstrip", strip_method<Ends::left>},
    {U"rstrip", strip_method<Ends::right>},
    {U"startswith", has_affix<true>},
    {U"endswith", has_affix<false>},
    {U"split", split_method},
    {U"rsplit", rsplit_method},
    {U"splitlines", split_lines},
    {U"title", title_method},
    {U"format", format_method},
    {U"upper", [](Self self, Given) -> Value { return upper(self.text()); }},
    {U"lower", [](Self self, Given) -> Value { return lower(self.text()); }},
    {U"capitalize", [](Self self, Given) -> Value { return capitalize(self.text()); }},
    {U"join", [](Self self, Given given) -> Value { return join(given.get(0).iterate(), self.text()); }},
    {U"find", find_method<false>},
    {U"rfind", find_method<true>},
    {U"count",
     [](Self self, Given given) -> Value {
       return std::int64_t{
           std::ssize(split_text(searched_part(self, given).text(), given.get(0).text(), kUnlimited)) - 1};
     }},
    {U"replace",
     [](Self self, Given given) -> Value {
       return replace(self.text(), given.get(0).text(), given.get(1).text(),
                      given.get_or(2, U"count", kUnlimited).integer());
     }},
    {U"removeprefix",
     [](Self self, Given given) -> Value {
       return self.text().substr(has_affix<true>(self, given).truthy() ? given.get(0).text().size() : 0);
     }},
    {U"removesuffix",
     [](Self self, Given given) -> Value {
       return self.text().substr(
           0, self.length() - (has_affix<false>(self, given).truthy() ? given.get(0).text().size() : 0));
     }},
};

constexpr Method kDictMethods[] = {
    {U"items", [](Self self, Given) -> Value { return pairs_of(self.entries()); }},
    {U"keys", [](Self self, Given) -> Value { return self.iterate(); }},
    {U"values",
     [](Self self, Given) -> Value {
       Items values;
       for (const auto& entry : self.entries()) values.push_back(entry.second);
       return values;
     }},
    {U"get",
     [](Self self, Given given) -> Value {
       const Value* found = find(self.entries(), given.get(0));
       return found != nullptr ? *found : given.positional.size() > 1 ? given.get(1) : Value(nullptr);
     }},
};

constexpr Method kListMethods[] = {
    {U"count",
     [](Self self, Given given) -> Value {
       return std::int64_t{
           std::ranges::count_if(self.items(), [&](Self item) { return equal(item, given.get(0)); })};
     }},
    {U"index", index_method},
};

}  // namespace

Value bind_method(const Value& object, TextView name) {
  std::span<const Method> methods;
  if (object.is(Value::Type::text)) methods = kTextMethods;
  if (object.is(Value::Type::dict)) methods = kDictMethods;
  if (object.has_items()) methods = kListMethods;
  const auto found = std::ranges::find(methods, name, &Method::name);
  if (found == methods.end()) return {};
  return {[object, call = found->call](const Arguments& arguments) { return call(object, arguments); },
          object};
}

Items pairs_of(const Entries& entries) {
  Items pairs;
  for (const auto& [key, value] : entries) pairs.emplace_back(Items{key, value}, Value::Type::tuple);
  return pairs;
}

Text join(const Items& items, TextView separator) {
  Text out;
  for (const Value& item : items) {
    if (&item != items.data()) append(out, separator);
    append(out, to_string(item));
  }
  return out;
}

}  // namespace octavo::jinja
