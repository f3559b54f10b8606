#include "formats/fields.h"

#include <cmath>
#include <utility>

#include "base/fail.h"
#include "base/text_file.h"

namespace octavo::formats {

Fields::Fields(const Json& object, std::string source) : object_(&object), source_(std::move(source)) {
  if (!object.is_object() && !object.is_null())
    fail(ErrorKind::bad_file, "{} must hold a JSON object", source_);
}

const Json& Fields::operator[](std::string_view key) const {
  static const Json kNull;
  const auto found = object_->find(std::string(key));
  return found == object_->end() ? kNull : *found;
}

void Fields::refuse(std::string_view key, std::string_view expected) const {
  fail(ErrorKind::bad_file, "{}: {} is {}, but must be {}", source_, key,
       has(key) ? base::printable((*this)[key].dump(), 60) : "missing", expected);
}

std::optional<std::int64_t> Fields::integer(std::string_view key) const {
  const std::optional<double> value = number(key);
  if (!value) return std::nullopt;
  if (*value != std::trunc(*value) || std::abs(*value) > 0x1p53) refuse(key, "a whole number");
  return static_cast<std::int64_t>(*value);
}

std::optional<double> Fields::number(std::string_view key) const {
  if (!has(key)) return std::nullopt;
  if (!(*this)[key].is_number()) refuse(key, "a number");
  return (*this)[key].get<double>();
}

std::optional<bool> Fields::boolean(std::string_view key) const {
  if (!has(key)) return std::nullopt;
  if (!(*this)[key].is_boolean()) refuse(key, "true or false");
  return (*this)[key].get<bool>();
}

std::optional<std::string> Fields::string(std::string_view key) const {
  if (!has(key)) return std::nullopt;
  if (!(*this)[key].is_string()) refuse(key, "a string");
  return (*this)[key].get<std::string>();
}

Fields Fields::object(std::string_view key) const {
  if (has(key) && !(*this)[key].is_object()) refuse(key, "an object");
  return {(*this)[key], source_};
}

std::vector<Fields> Fields::objects(std::string_view key) const {
  if (has(key) && !(*this)[key].is_array()) refuse(key, "a list of objects");
  std::vector<Fields> all;
  for (const Json& element : (*this)[key]) {
    if (!element.is_object()) refuse(key, "a list of objects");
    all.emplace_back(element, source_);
  }
  return all;
}

Json read_optional_json_file(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::exists(path, error) ? read_json_file(path) : Json();
}

}  // namespace octavo::formats
