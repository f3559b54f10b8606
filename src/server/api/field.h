#pragma once

#include <initializer_list>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/call.h"

namespace octavo::server::api {

// A value in a request, with its path for error messages. Null counts as absent. The JSON must outlive it.
class Field {
 public:
  Field(const Json* value, std::string path) : value_(value), path_(std::move(path)) {}

  explicit operator bool() const { return value_ != nullptr && !value_->is_null(); }
  bool is_string() const { return *this && value_->is_string(); }
  bool is_list() const { return *this && value_->is_array(); }
  bool is_blank() const;  // True if the value is absent, false, 0 or empty.

  Field operator[](const std::string& key) const;
  std::vector<Field> items() const;  // Empty if the value is absent.
  const Field& required() const;

  // Each throws a Refusal if the value is absent or has another type.
  const Json& json() const { return *required().value_; }
  const Json& object() const;
  const std::string& string() const;
  bool boolean() const;
  float number() const;
  int integer(int least = std::numeric_limits<int>::min(), int most = std::numeric_limits<int>::max()) const;
  const std::string& one_of(std::initializer_list<std::string_view> names) const;

  std::string string_or(const char* otherwise) const { return *this ? string() : otherwise; }
  bool boolean_or(bool otherwise) const { return *this ? boolean() : otherwise; }

  // Throws a Refusal with status 400, whose message is the field's path followed by `complaint`.
  [[noreturn]] void refuse(std::string_view complaint) const;

 private:
  const Json* value_;
  std::string path_;
};

// A request's JSON object. It records which fields were read, so that the others can be reported as ignored.
class Body {
 public:
  explicit Body(std::string_view text);

  Field operator[](const std::string& key);

  // Accepts these fields without reading them, because they cannot affect the answer.
  void accept_unused(std::initializer_list<const char*> keys);

  // Refuses these fields unless they are blank. They would affect the answer, but the server does not
  // implement them.
  void forbid(std::initializer_list<const char*> keys, std::string_view remedy = "leave it out");

  void note_ignored(std::string_view name);

  // Returns the names of the fields that had no effect, in a form that is safe in an HTTP header. Clients
  // gain fields faster than servers do, so an unknown field is refused only if it looks like a typo of a
  // known one.
  std::string ignored();

 private:
  Json json_;
  std::set<std::string> known_, ignored_;
};

}  // namespace octavo::server::api
