#pragma once

#include <initializer_list>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/call.h"

namespace octavo::server::api {

// A value in a request, with its path for errors. Null counts as absent. The JSON must outlive it.
class Field {
 public:
  Field(const Json* value, std::string path) : value_(value), path_(std::move(path)) {}

  explicit operator bool() const { return value_ != nullptr && !value_->is_null(); }
  bool is_string() const { return *this && value_->is_string(); }
  bool is_list() const { return *this && value_->is_array(); }
  bool is_blank() const;  // absent, false, 0 or empty

  Field operator[](const std::string& key) const;
  std::vector<Field> items() const;  // none if absent
  const Field& required() const;

  // Each refuses another type, and an absent value.
  const Json& json() const { return *required().value_; }
  const Json& object() const;
  const std::string& string() const;
  bool boolean() const;
  float number() const;
  int integer(int least = std::numeric_limits<int>::min(), int most = std::numeric_limits<int>::max()) const;
  const std::string& one_of(std::initializer_list<std::string_view> names) const;

  std::string string_or(const char* otherwise) const { return *this ? string() : otherwise; }
  bool boolean_or(bool otherwise) const { return *this ? boolean() : otherwise; }

  // As in "`path` `complaint`".
  [[noreturn]] void refuse(std::string_view complaint) const;

 private:
  const Json* value_;
  std::string path_;
};

// A request's JSON object. It remembers which fields were asked for, so that none goes unnoticed.
class Body {
 public:
  explicit Body(std::string_view text);

  Field operator[](const std::string& key);

  // Fields that cannot change the answer.
  void pass_over(std::initializer_list<const char*> keys);

  // Fields that would change it, and that the server lacks. They may be blank.
  void forbid(std::initializer_list<const char*> keys, std::string_view remedy = "leave it out");

  void note_ignored(std::string_view name);

  // The names that had no effect, fit for a header. Clients gain fields faster than servers do, so an unknown
  // one is refused only if it looks like a slip for a known one.
  std::string ignored();

 private:
  Json json_;
  std::set<std::string> known_, ignored_;
};

}  // namespace octavo::server::api
