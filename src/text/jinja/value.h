#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "text/jinja/text.h"

namespace octavo::jinja {

class Value;
struct Arguments;
using Items = std::vector<Value>;
using Entries = std::vector<std::pair<Value, Value>>;  // A dict's entries, in insertion order.
using Function = std::function<Value(const Arguments&)>;

// The only mutable type. The interpreter owns each one, and values only point to it, so reference counts
// cannot form a cycle.
struct Namespace;

inline constexpr int kMaxValueDepth = 250;
inline constexpr std::size_t kMaxItems = std::size_t{1} << 22U;

// A Python value as a template sees it. Immutable, and cheap to copy.
class Value {
 public:
  enum class Type {
    undefined,
    none,
    boolean,
    integer,
    real,
    text,
    list,
    tuple,
    generator,
    dict,
    space,
    function
  };

  Value() = default;
  Value(std::nullptr_t) : type_(Type::none) {}
  Value(bool truth) : type_(Type::boolean), integer_(truth ? 1 : 0) {}
  Value(std::int64_t integer) : type_(Type::integer), integer_(integer) {}
  Value(double real) : type_(Type::real), real_(real) {}
  Value(Text text);
  Value(TextView text) : Value(Text(text)) {}
  Value(const char* utf8) : Value(to_text(utf8)) {}
  Value(Items items, Type type = Type::list);
  Value(Entries entries);
  explicit Value(Namespace& space);
  Value(Function function, const Value& captured);

  // An undefined value. `name` appears in the error if the template uses it.
  static Value undefined(Text name);

  // A string marked as safe HTML, as the `safe` filter makes. A plain string that is added to it gets
  // escaped, and real templates do that.
  static Value markup(Text text);
  bool is_markup() const { return is_markup_; }

  // An integer of more than 64 bits. It prints with all its digits, and is a float in arithmetic.
  static Value big_integer(std::string_view digits);
  const Text* big_digits() const {
    return is(Type::real) ? static_cast<const Text*>(object_.get()) : nullptr;
  }

  Type type() const { return type_; }
  std::string_view type_name() const;
  bool is(Type type) const { return type_ == type; }
  bool is_integral() const { return is(Type::boolean) || is(Type::integer); }
  bool is_number() const { return is_integral() || is(Type::real); }
  bool has_items() const { return is(Type::list) || is(Type::tuple) || is(Type::generator); }
  bool truthy() const;

  // Each of these throws a Fault if the value has another type.
  std::int64_t integer() const;
  double number() const;
  const Text& text() const;
  const Items& items() const;
  const Entries& entries() const;
  Namespace& space() const;
  Value call(const Arguments& arguments) const;

  Items iterate() const;
  std::int64_t length() const;

  [[noreturn]] void fault_expected(std::string_view wanted) const;

 private:
  void count_depth_of(const Value& inner);

  Type type_ = Type::undefined;
  bool is_markup_ = false;
  int depth_ = 0;  // The nesting depth. It is limited, because printing, comparing and freeing recurse.
  std::int64_t integer_ = 0;
  double real_ = 0;
  std::shared_ptr<void> object_;
};

struct Namespace {
  Entries entries;
};

struct Arguments {
  Items positional;
  std::vector<std::pair<Text, Value>> named;

  // Returns the argument at `position` or called `name`, or undefined if it was not given.
  Value get(std::size_t position, TextView name = {}) const;
  // As get, but returns `otherwise` for an argument that is undefined or none.
  Value get_or(std::size_t position, TextView name, const Value& otherwise) const;
};

bool equal(const Value& a, const Value& b);
bool less(const Value& a, const Value& b);

const Value* find(const Entries& entries, const Value& key);
void assign(Entries& entries, const Value& key, Value value);

}  // namespace octavo::jinja
