#include "text/jinja/printing.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/exact_json.h"

namespace octavo::jinja {
namespace {

using Type = Value::Type;

// fmt and Python agree on the shortest digits and on when to use an exponent.
Text real_to_text(double real) {
  const std::string digits = fmt::format("{}", real);
  return to_text(digits.find_first_of(".en") == digits.npos ? digits + ".0" : digits);
}

std::string common_escape(char32_t code, char32_t quote) {
  if (code == quote || code == '\\') return {'\\', static_cast<char>(code)};
  return code == '\n' ? "\\n" : code == '\r' ? "\\r" : code == '\t' ? "\\t" : "";
}

std::string repr_escape(char32_t code) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  if (code == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS)) return "";
  const std::uint32_t number = code;
  return code < 0x100     ? fmt::format("\\x{:02x}", number)
         : code < 0x10000 ? fmt::format("\\u{:04x}", number)
                          : fmt::format("\\U{:08x}", number);
}

std::string json_escape(char32_t code, bool ensure_ascii) {
  const std::uint32_t number = code;
  if (code == '\b' || code == '\f') return code == '\b' ? "\\b" : "\\f";
  if (code >= ' ' && (code < 0x7f || !ensure_ascii)) return "";
  if (code < 0x10000) return fmt::format("\\u{:04x}", number);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xd7c0 + (number >> 10U), 0xdc00 + (number & 0x3ffU));
}

template <class Escape>
Text quote_text(TextView text, char32_t quote, const Escape& other_escape) {
  Text out(1, quote);
  for (const char32_t letter : text) {
    std::string escape = common_escape(unmarked(letter), quote);
    if (escape.empty()) escape = other_escape(unmarked(letter));
    append(out, escape.empty() ? Text(1, letter) : to_text(escape, letter & kFromCaller));
  }
  return out + quote;
}

void write_json(const Value& value, const JsonStyle& style, int depth, Text& out);

void write_json_members(const Value& value, const JsonStyle& style, int depth, Text& out) {
  const bool is_dict = value.is(Type::dict);
  Entries members = is_dict ? value.entries() : Entries();
  if (style.sort_keys) std::ranges::stable_sort(members, less, &Entries::value_type::first);
  const auto new_line = [&](int level) {
    if (!style.indent) return;
    out += U'\n';
    for (int i = 0; i < level; ++i) append(out, *style.indent);
  };
  out += is_dict ? U'{' : U'[';
  for (std::int64_t i = 0; i < value.length(); ++i) {
    if (i > 0) append(out, style.item_separator);
    new_line(depth + 1);
    if (is_dict) {
      const Value& key = members[i].first;
      write_json(key.is(Type::text) ? key : Value(to_json(key, {})), style, 0, out);
      append(out, style.key_separator);
    }
    write_json(is_dict ? members[i].second : value.items()[i], style, depth + 1, out);
  }
  if (value.length() > 0) new_line(depth);
  out += is_dict ? U'}' : U']';
}

void write_json(const Value& value, const JsonStyle& style, int depth, Text& out) {
  if (value.is(Type::text)) {
    append(out, quote_text(value.text(), U'"',
                           [&](char32_t code) { return json_escape(code, style.ensure_ascii); }));
  } else if (value.is(Type::none)) {
    append(out, U"null");
  } else if (value.is_number()) {
    append(out, lower(to_repr(value)));
  } else if (value.is(Type::dict) || value.is(Type::list) || value.is(Type::tuple)) {
    write_json_members(value, style, depth, out);
  } else {
    value.fault_expected("a JSON value");
  }
}

}  // namespace

Text to_string(const Value& value) {
  return value.is(Type::text) ? value.text() : value.is(Type::undefined) ? Text() : to_repr(value);
}

Text to_repr(const Value& value) {
  Text out;
  const auto add = [&](const Text& part) { append(out, out.empty() ? part : U", " + part); };
  switch (value.type()) {
    case Type::undefined:
      return U"Undefined";
    case Type::none:
      return U"None";
    case Type::boolean:
      return value.truthy() ? U"True" : U"False";
    case Type::integer:
      return to_text(std::to_string(value.integer()));
    case Type::real:
      return value.big_digits() != nullptr ? *value.big_digits() : real_to_text(value.number());
    case Type::text: {
      const Text& text = value.text();
      return quote_text(text, text.find(U'\'') != text.npos && text.find(U'"') == text.npos ? U'"' : U'\'',
                        repr_escape);
    }
    case Type::list:
    case Type::tuple:
      for (const Value& item : value.items()) add(to_repr(item));
      return value.is(Type::list) ? U'[' + out + U']' : U'(' + out + (value.length() == 1 ? U",)" : U")");
    case Type::dict:
      for (const auto& [key, item] : value.entries()) add(to_repr(key) + U": " + to_repr(item));
      return U'{' + out + U'}';
    default:
      return to_text(fmt::format("<{}>", value.type_name()));
  }
}

Text to_json(const Value& value, const JsonStyle& style) {
  Text out;
  write_json(value, style, 0, out);
  return out;
}

Value from_json(const formats::OrderedJson& json) {
  if (json.is_string()) return to_text(json.get_ref<const std::string&>(), kFromCaller);
  if (json.is_boolean()) return json.get<bool>();
  const bool too_large =
      json.is_number_unsigned() && json.get<std::uint64_t>() > std::numeric_limits<std::int64_t>::max();
  if (too_large) return Value::big_integer(json.dump());
  if (const auto digits = formats::big_integer(json)) return Value::big_integer(*digits);
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_array()) {
    Items items;
    for (const auto& item : json) items.push_back(from_json(item));
    return items;
  }
  if (!json.is_object()) return nullptr;
  Entries entries;
  for (const auto& item : json.items())
    entries.emplace_back(to_text(item.key(), kFromCaller), from_json(item.value()));
  return entries;
}

}  // namespace octavo::jinja
