#include "text/jinja/value.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text_file.h"

namespace octavo::jinja {

Value::Value(Text text) : type_(Type::text), object_(std::make_shared<Text>(std::move(text))) {}

Value::Value(Items items, Type type) : type_(type) {
  if (items.size() > kMaxItems) fault("a list grows past {} items", kMaxItems);
  for (const Value& item : items) count_depth_of(item);
  object_ = std::make_shared<Items>(std::move(items));
}

Value::Value(Entries entries) : type_(Type::dict) {
  for (const auto& [key, value] : entries) {
    count_depth_of(key);
    count_depth_of(value);
  }
  object_ = std::make_shared<Entries>(std::move(entries));
}

Value::Value(Namespace& space) : type_(Type::space), object_(std::shared_ptr<void>(), &space) {}

Value::Value(Function function, const Value& captured)
    : type_(Type::function), object_(std::make_shared<Function>(std::move(function))) {
  count_depth_of(captured);
}

Value Value::undefined(Text name) {
  Value value(std::move(name));
  value.type_ = Type::undefined;
  return value;
}

Value Value::markup(Text text) {
  Value value(std::move(text));
  value.is_markup_ = true;
  return value;
}

Value Value::big_integer(std::string_view digits) {
  Value value(0.0);
  std::from_chars(digits.data(), digits.data() + digits.size(), value.real_);
  value.object_ = std::make_shared<Text>(to_text(digits));
  return value;
}

void Value::count_depth_of(const Value& inner) {
  depth_ = std::max(depth_, inner.depth_ + 1);
  if (depth_ > kMaxValueDepth) fault("a value is nested more than {} levels deep", kMaxValueDepth);
}

std::string_view Value::type_name() const {
  constexpr std::array<std::string_view, 12> kNames{"undefined",   "none",     "a boolean",   "an integer",
                                                    "a float",     "a string", "a list",      "a tuple",
                                                    "a generator", "a dict",   "a namespace", "a function"};
  return kNames[static_cast<std::size_t>(type_)];
}

void Value::fault_expected(std::string_view wanted) const {
  if (is(Type::undefined) && object_) {
    fault("'{}' is undefined", base::printable(to_utf8(*static_cast<const Text*>(object_.get()))));
  }
  fault("{} is needed, but the value is {}", wanted, type_name());
}

bool Value::truthy() const {
  if (is_number()) return number() != 0;
  if (is(Type::none)) return false;
  return is(Type::generator) || is(Type::space) || is(Type::function) || length() > 0;
}

std::int64_t Value::integer() const {
  if (!is_integral()) fault_expected("an integer");
  return integer_;
}

double Value::number() const {
  if (!is_number()) fault_expected("a number");
  return is(Type::real) ? real_ : static_cast<double>(integer_);
}

const Text& Value::text() const {
  if (!is(Type::text)) fault_expected("a string");
  return *static_cast<const Text*>(object_.get());
}

const Items& Value::items() const {
  if (!has_items()) fault_expected("a list");
  return *static_cast<const Items*>(object_.get());
}

const Entries& Value::entries() const {
  if (!is(Type::dict)) fault_expected("a dict");
  return *static_cast<const Entries*>(object_.get());
}

Namespace& Value::space() const {
  if (!is(Type::space)) fault_expected("a namespace");
  return *static_cast<Namespace*>(object_.get());
}

Value Value::call(const Arguments& arguments) const {
  if (!is(Type::function)) fault_expected("a function");
  return (*static_cast<const Function*>(object_.get()))(arguments);
}

Items Value::iterate() const {
  Items all;
  if (is(Type::text)) {
    if (text().size() > kMaxItems) fault("a list grows past {} items", kMaxItems);
    for (const char32_t letter : text()) all.emplace_back(Text(1, letter));
  } else if (is(Type::dict)) {
    for (const auto& entry : entries()) all.push_back(entry.first);
  } else if (!is(Type::undefined)) {
    all = items();
  }
  return all;
}

std::int64_t Value::length() const {
  if (is(Type::undefined)) return 0;
  return is(Type::text) ? std::ssize(text()) : is(Type::dict) ? std::ssize(entries()) : std::ssize(items());
}

Value Arguments::get(std::size_t position, TextView name) const {
  if (position < positional.size()) return positional[position];
  for (const auto& [key, value] : named) {
    if (key == name) return value;
  }
  return {};
}

Value Arguments::get_or(std::size_t position, TextView name, const Value& otherwise) const {
  const Value value = get(position, name);
  return value.is(Value::Type::undefined) || value.is(Value::Type::none) ? otherwise : value;
}

bool equal(const Value& a, const Value& b) {
  using Type = Value::Type;
  if (a.is_integral() && b.is_integral()) return a.integer() == b.integer();
  if (a.is_number() && b.is_number()) return a.number() == b.number();
  if (a.type() != b.type()) return false;
  if (a.is(Type::text)) return a.text() == b.text();
  if (a.has_items()) return std::ranges::equal(a.items(), b.items(), equal);
  if (a.is(Type::space)) return &a.space() == &b.space();
  if (!a.is(Type::dict)) return !a.is(Type::function);
  return a.length() == b.length() && std::ranges::all_of(a.entries(), [&](const auto& entry) {
           const Value* other = find(b.entries(), entry.first);
           return other != nullptr && equal(entry.second, *other);
         });
}

bool less(const Value& a, const Value& b) {
  if (a.is(Value::Type::text)) return a.text() < b.text();
  if (a.is_integral() && b.is_integral()) return a.integer() < b.integer();
  if (!a.has_items()) return a.number() < b.number();
  const auto [first, second] = std::ranges::mismatch(a.items(), b.items(), equal);
  return second != b.items().end() && (first == a.items().end() || less(*first, *second));
}

const Value* find(const Entries& entries, const Value& key) {
  for (const auto& entry : entries) {
    if (equal(entry.first, key)) return &entry.second;
  }
  return nullptr;
}

void assign(Entries& entries, const Value& key, Value value) {
  const auto found =
      std::ranges::find_if(entries, [&](const auto& entry) { return equal(entry.first, key); });
  if (found == entries.end()) {
    entries.emplace_back(key, std::move(value));
  } else {
    found->second = std::move(value);
  }
}

}  // namespace octavo::jinja
