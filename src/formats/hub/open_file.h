#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace octavo::hub {

// A file that is created if missing and written at its end. Failures throw filesystem_error.
class OpenFile {
 public:
  explicit OpenFile(std::filesystem::path path);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  // Waits for the lock that huggingface_hub takes on this file, and holds it until the file closes.
  void lock();

  std::uint64_t size() const;
  void append(std::string_view bytes);
  void clear();

  // Puts the bytes on disk before the name, so that a crash cannot leave a torn file there.
  void publish_as(const std::filesystem::path& destination);

 private:
  [[noreturn]] void throw_errno() const;

  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace octavo::hub
