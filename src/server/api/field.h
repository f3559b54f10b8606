#pragma once

#include <initializer_list>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "server/call.h"

namespace octavo::server::api {

// The objects of a request whose members were asked for by name, and the members that were found.
struct Reads {
  std::vector<std::pair<const Json*, std::string>>
      objects;  // With their paths, in the order of their first use.
  std::unordered_set<const Json*> opened, members;
};

// A value in a request, with its path for error messages. Null counts as absent. The JSON must outlive it.
class Field {
 public:
  Field(const Json* value, std::string path, Reads* reads = nullptr)
      : value_(value), path_(std::move(path)), reads_(reads) {}

  explicit operator bool() const { return value_ != nullptr && !value_->is_null(); }
  bool is_string() const { return *this && value_->is_string(); }
  bool is_list() const { return *this && value_->is_array(); }
  bool is_object() const { return *this && value_->is_object(); }
  bool is(std::string_view text) const { return is_string() && string() == text; }
  bool is_blank() const;  // True if the value is absent, false, 0 or empty.

  Field operator[](const std::string& key) const;
  std::vector<Field> items() const;  // Empty if the value is absent.
  const Field& required() const;

  // These keep members that are not read from being reported as ignored.
  void accept_unused(std::initializer_list<const char*> keys) const;
  void accept_all() const;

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
  Reads* reads_;
};

// A request's JSON object. It records which fields were read, so that the others can be reported as ignored.
class Body {
 public:
  // `api_key` is the key that came with the request, if the server has keys. It must outlive the body.
  Body(std::string text, std::string_view api_key);
  Body(const Body&) = delete;
  Body& operator=(const Body&) = delete;

  Field operator[](const std::string& key);
  bool has_read(const std::string& key) const { return known_.contains(key); }
  Field peek(const std::string& key) const { return Field(&json_, "")[key]; }  // It does not count as a read.

  std::string_view api_key() const { return api_key_; }

  // Accepts these fields without reading them, because they cannot affect the answer.
  void accept_unused(std::initializer_list<const char*> keys);

  // Refuses these fields unless they are blank. They would affect the answer, but the server does not
  // implement them.
  void forbid(std::initializer_list<const char*> keys, std::string_view remedy = "leave it out");

  void note_ignored(std::string_view name);

  // Records a change that lets the model read the request. `name` goes into the log, so it holds none of the
  // request's text.
  void note_changed(std::string_view name) { changed_.emplace(name); }
  std::string changed() const;

  // Returns the names of the fields that had no effect, in a form that is safe in an HTTP header. Clients
  // gain fields faster than servers do, so an unknown field is refused only if it looks like a typo of a
  // known one.
  std::string ignored();

  bool takes_pictures = false;    // Whether the request's model sees.
  std::vector<Picture> pictures;  // Those that have been read.

 private:
  void note_unread_members();

  Json json_;
  std::string_view api_key_;
  Reads reads_;
  std::set<std::string> known_, ignored_, changed_;
};

}  // namespace octavo::server::api
