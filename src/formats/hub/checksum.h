#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <variant>

#include "base/sha256.h"
#include "formats/hub/remote.h"

namespace octavo::hub {

// Checks a file's bytes against the hash that the hub gave: SHA-256 for a large file, else git's object name.
class Checksum {
 public:
  explicit Checksum(const RemoteFile& file);

  void add(std::string_view bytes);
  void add_file(const std::filesystem::path& path);

  bool matches() const;

 private:
  std::string expected_;
  std::variant<base::Sha256, base::Sha1> hasher_;
};

// Whether `path` exists and has the size and the hash of `file`.
bool is_intact(const std::filesystem::path& path, const RemoteFile& file);

}  // namespace octavo::hub
