#include <algorithm>
#include <cmath>

#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"

namespace octavo::jinja {
namespace {

bool contains(const Value& container, const Value& item) {
  if (container.is(Value::Type::text)) return container.text().find(item.text()) != Text::npos;
  return std::ranges::any_of(container.iterate(), [&](const Value& other) { return equal(item, other); });
}

Value concatenate(const Value& left, const Value& right) {
  if (left.is_markup() || right.is_markup()) {
    const auto escaped = [](const Value& value) { return apply_filter(U"escape", value, {}).text(); };
    return Value::markup(concatenate(escaped(left), escaped(right)).text());
  }
  if (left.is(Value::Type::text)) {
    Text text = left.text();
    append(text, right.text());
    return text;
  }
  Items items = left.items();
  items.insert(items.end(), right.items().begin(), right.items().end());
  return {std::move(items), left.type()};
}

Value repeat(const Value& sequence, std::int64_t count) {
  const bool is_text = sequence.is(Value::Type::text);
  const auto max_length = static_cast<std::int64_t>(is_text ? kMaxTextLength : kMaxItems);
  if (sequence.length() == 0) return sequence;
  if (count > max_length / sequence.length()) fault("a repetition grows past {} elements", max_length);
  const auto repeated = [&](const auto& once) {
    std::remove_cvref_t<decltype(once)> all;
    for (std::int64_t i = 0; i < count; ++i) all.insert(all.end(), once.begin(), once.end());
    return all;
  };
  return is_text ? Value(repeated(sequence.text())) : Value(repeated(sequence.items()), sequence.type());
}

// Python's `format % values`, for %s, %d and %r.
Text percent_format(TextView format, const Value& values) {
  const Items items = values.is(Value::Type::tuple) ? values.items() : Items{values};
  Text out;
  std::size_t used = 0;
  for (auto at = format.find(U'%'); at != format.npos; at = format.find(U'%')) {
    append(out, format.substr(0, at));
    const TextView kind = format.substr(at + 1, 1);
    if (kind == U"%") {
      out += kind;
    } else if (used == items.size() || (kind != U"s" && kind != U"d" && kind != U"r")) {
      fault("only %s, %d and %r, each with a value, are supported in a format");
    } else {
      const Value& item = items[used++];
      append(out, kind == U"s" ? to_string(item) : to_repr(kind == U"d" ? Value(item.integer()) : item));
    }
    format.remove_prefix(at + 2);
  }
  return out.append(format);
}

Value real_arithmetic(TextView name, double a, double b) {
  if (name == U"+") return a + b;
  if (name == U"-") return a - b;
  if (name == U"*") return a * b;
  if (name == U"**") return std::pow(a, b);
  if (b == 0) fault("it divides by zero");
  if (name == U"/") return a / b;
  const double remainder = std::fmod(a, b);
  const double floored = remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
  return name == U"%" ? floored : std::round((a - floored) / b);
}

std::int64_t integer_power(std::int64_t base, std::int64_t exponent) {
  if (exponent == 0) return 1;
  const std::int64_t root = integer_power(base, exponent / 2);
  return root * root * (exponent % 2 == 1 ? base : 1);
}

Value integer_arithmetic(TextView name, std::int64_t a, std::int64_t b) {
  const double estimate = real_arithmetic(name, static_cast<double>(a), static_cast<double>(b)).number();
  if (name == U"/" || (name == U"**" && b < 0)) return estimate;
  if (std::abs(estimate) >= 0x1p62) fault("an integer grows past 62 bits");
  if (name == U"+") return a + b;
  if (name == U"-") return a - b;
  if (name == U"*") return a * b;
  if (name == U"**") return integer_power(a, b);
  const std::int64_t remainder = b == -1 ? 0 : a % b;
  const bool rounds_down = remainder != 0 && (remainder < 0) != (b < 0);
  return name == U"%" ? remainder + (rounds_down ? b : 0) : a / b - (rounds_down ? 1 : 0);
}

Value find_item(const Value& object, const Value& key) {
  if (object.is(Value::Type::undefined)) object.fault_expected("an object");
  if (object.is(Value::Type::dict) || object.is(Value::Type::space)) {
    const Value* found = find(object.is(Value::Type::dict) ? object.entries() : object.space().entries, key);
    if (found != nullptr) return *found;
  } else if (key.is_integral() && (object.has_items() || object.is(Value::Type::text))) {
    const std::int64_t index = key.integer() < 0 ? key.integer() + object.length() : key.integer();
    if (index >= 0 && index < object.length()) {
      return object.has_items() ? object.items()[index] : Value(Text(1, object.text()[index]));
    }
  }
  return Value::undefined(to_string(key));
}

}  // namespace

Value apply_operator(TextView name, const Value& left, const Value& right) {
  if (name == U"==") return equal(left, right);
  if (name == U"!=") return !equal(left, right);
  if (name == U"<") return less(left, right);
  if (name == U">") return less(right, left);
  if (name == U"<=") return less(left, right) || equal(left, right);
  if (name == U">=") return less(right, left) || equal(left, right);
  if (name == U"in") return contains(right, left);
  if (name == U"~") return concatenate(to_string(left), to_string(right));
  const auto is_sequence = [](const Value& value) {
    return value.is(Value::Type::text) || value.has_items();
  };
  if (name == U"+" && is_sequence(left)) return concatenate(left, right);
  if (name == U"*" && is_sequence(left)) return repeat(left, right.integer());
  if (name == U"*" && is_sequence(right)) return repeat(right, left.integer());
  if (name == U"%" && left.is(Value::Type::text)) return percent_format(left.text(), right);
  if (left.is_integral() && right.is_integral())
    return integer_arithmetic(name, left.integer(), right.integer());
  return real_arithmetic(name, left.number(), right.number());
}

// As in Jinja, a.b looks for a method first, and a['b'] looks for an item first.
Value get_attribute(const Value& object, const Text& name) {
  Value method = bind_method(object, name);
  return method.is(Value::Type::function) ? std::move(method) : find_item(object, name);
}

Value get_item(const Value& object, const Value& key) {
  Value item = find_item(object, key);
  const bool try_method = item.is(Value::Type::undefined) && key.is(Value::Type::text);
  return try_method ? get_attribute(object, key.text()) : std::move(item);
}

Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  const std::int64_t length = object.length();
  const std::int64_t stride =
      step.is(Value::Type::none) ? 1 : std::clamp(step.integer(), -length - 1, length + 1);
  if (stride == 0) fault("a slice has step 0");
  const std::int64_t lowest = stride > 0 ? 0 : -1;
  const std::int64_t highest = lowest + length;
  const auto bound = [&](const Value& value, std::int64_t otherwise) {
    if (value.is(Value::Type::none)) return otherwise;
    return std::clamp(value.integer() < 0 ? value.integer() + length : value.integer(), lowest, highest);
  };
  const auto pick = [&](const auto& all) {
    std::remove_cvref_t<decltype(all)> picked;
    const std::int64_t end = bound(stop, stride > 0 ? highest : lowest);
    for (auto i = bound(start, stride > 0 ? lowest : highest); stride > 0 ? i < end : i > end; i += stride) {
      picked.push_back(all[i]);
    }
    return picked;
  };
  return object.is(Value::Type::text) ? Value(pick(object.text()))
                                      : Value(pick(object.items()), object.type());
}

}  // namespace octavo::jinja
