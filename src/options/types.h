#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <variant>

// The types of options. Each holds the values that it allows, and its default if that is a constant.
namespace octavo::options {

// The bound of a count of tokens that has no other.
inline constexpr int kMaxTokens = 1 << 30;

struct Integer {
  int least = 0;
  int most = kMaxTokens;
  int multiple_of = 1;
  std::optional<int> default_value;
};

// A number from 0 to 1.
struct Fraction {
  std::optional<float> default_value;
};

// A number of bytes, written as 512M or 1.5 GiB.
struct Size {
  std::optional<std::uint64_t> default_value;
};

struct Text {
  enum class Letters { as_given, lower, upper };

  std::string_view placeholder;         // Stands for the value in --help.
  Letters letters = Letters::as_given;  // The case that the value is converted to.
  std::optional<std::string_view> default_value;
};

// A folder to write to, or "none". The default is the folder `name` in the user's cache, if that is writable.
struct CacheFolder {
  std::string_view name;  // If it is empty, the default is none, and the folder's user creates it.
};

// A Choice without its enum, for code that treats all options alike.
class Names {
 public:
  struct Entry {
    std::string_view name;  // In lower case. Users may write it in any case.
    int value = 0;
  };

  constexpr std::span<const Entry> entries() const { return {entries_.data(), count_}; }
  constexpr std::string_view default_name() const { return default_name_; }  // Empty if there is no default.

 protected:
  static constexpr std::size_t kMaxEntries = 8;

  std::array<Entry, kMaxEntries> entries_{};
  std::size_t count_ = 0;
  std::string_view default_name_;
};

// One of a few names, each of which stands for a Value.
template <class Value>
struct Choice : Names {
  constexpr Choice(std::initializer_list<std::pair<std::string_view, Value>> named,
                   std::optional<Value> by_default = {})
      : default_value(by_default) {
    for (const auto& [name, value] : named) entries_.at(count_++) = {name, static_cast<int>(value)};
    if (by_default) default_name_ = name_of(*by_default);
  }

  // Empty if `value` is not among the choices.
  constexpr std::string_view name_of(Value value) const {
    for (const Entry& entry : entries()) {
      if (entry.value == static_cast<int>(value)) return entry.name;
    }
    return {};
  }

  std::optional<Value> default_value;
};

using AnyType = std::variant<Integer, Fraction, Size, Text, CacheFolder, Names>;

}  // namespace octavo::options
