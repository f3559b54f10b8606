#pragma once

#include <filesystem>

#include "options/keys.h"

namespace octavo::options {

// Reads the table's options as typed values. A wrong key or value is an invalid_argument that says what is
// expected.
class Reader {
 public:
  // Resolves aliases, and checks the keys. A value is checked when it is read.
  explicit Reader(const Values& given);

  BackendKind backend() const { return backend_; }
  const Values& values() const { return values_; }

  // The devices that have a section of options, if no stage runs on any of them.
  const std::vector<std::string>& unused_devices() const { return unused_devices_; }

  // The value of exactly one key, the top-level one or a stage's, if it was given.
  template <class Type>
  auto find_exactly(const Option<Type>& option, std::optional<Stage> stage) const {
    const std::string key = key_of(option.about, stage);
    const Type& type = option.type_for(backend_, stage);
    return values_.contains(key) ? std::optional(parse(key, type)) : std::nullopt;
  }

  // The stage's own value, else the top-level one, if either was given. Both are checked.
  template <class Type>
  auto find(const Option<Type>& option, std::optional<Stage> stage = {}) const {
    const auto top_level = find_exactly(option, std::nullopt);
    const auto own = find_exactly(option, stage);
    return own ? own : top_level;
  }

  // The same, else the default for this backend and stage, which must be a constant.
  template <class Type>
  auto get(const Option<Type>& option, std::optional<Stage> stage = {}) const {
    const auto given = find(option, stage);
    using Value = typename decltype(given)::value_type;
    return given.value_or(Value(option.default_value(backend_, stage)));
  }

  // Creates the folder, if the option has a default one. It is empty for "none", and if the default folder
  // cannot be written.
  std::filesystem::path get(const Option<CacheFolder>& option) const;

  // Refuses the top-level value, which must have been given, for a reason that the table cannot state.
  template <class Type>
  [[noreturn]] void refuse(const Option<Type>& option, std::string_view expected) const {
    refuse(key_of(option.about), expected);
  }

 private:
  int parse(const std::string& key, const Integer& type) const;
  float parse(const std::string& key, const Fraction& type) const;
  std::uint64_t parse(const std::string& key, const Size& type) const;
  std::string parse(const std::string& key, const Text& type) const;
  std::filesystem::path parse(const std::string& key, const CacheFolder& type) const;
  int parse_name(const std::string& key, const Names& type) const;

  template <class Value>
  Value parse(const std::string& key, const Choice<Value>& type) const {
    return static_cast<Value>(parse_name(key, type));
  }

  const std::string& nonempty_text(const std::string& key) const;
  [[noreturn]] void refuse(const std::string& key, std::string_view expected) const;

  Values values_;
  BackendKind backend_ = BackendKind::cpu;
  std::vector<std::string> unused_devices_;
};

}  // namespace octavo::options
