#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/json.h"

namespace octavo::formats {

// Typed access to a JSON object's fields, with errors that name the file and the key. A null counts as
// absent, and a null object as empty. The JSON must outlive it.
class Fields {
 public:
  Fields(const Json& object, std::string source);

  const std::string& source() const { return source_; }
  const Json& operator[](std::string_view key) const;  // Null if the key is absent.
  bool has(std::string_view key) const { return !(*this)[key].is_null(); }
  bool empty() const { return object_->empty(); }

  std::optional<std::int64_t> integer(std::string_view key) const;
  std::optional<double> number(std::string_view key) const;
  std::optional<bool> boolean(std::string_view key) const;
  std::optional<std::string> string(std::string_view key) const;
  Fields object(std::string_view key) const;
  std::vector<Fields> objects(std::string_view key) const;

  // Throws "SOURCE: KEY is VALUE, but must be EXPECTED".
  [[noreturn]] void refuse(std::string_view key, std::string_view expected) const;

 private:
  const Json* object_;
  std::string source_;
};

// Returns null if the file does not exist.
Json read_optional_json_file(const std::filesystem::path& path);

}  // namespace octavo::formats
