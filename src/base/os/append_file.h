#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "base/os/descriptor.h"

namespace octavo::base {

// A file that is written only at its end. It and its folders are created if missing. Failures throw
// filesystem_error.
class AppendFile {
 public:
  explicit AppendFile(std::filesystem::path path);

  std::uint64_t size() const;
  void append(std::string_view bytes);
  void clear();

  // Flushes the file to disk, closes it and renames it, so that a crash cannot leave `destination`
  // incomplete.
  void publish_as(const std::filesystem::path& destination);

 private:
  void check(std::error_code error) const;

  std::filesystem::path path_;
  Descriptor descriptor_;
};

}  // namespace octavo::base
