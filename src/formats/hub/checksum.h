#pragma once

#include <openssl/types.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "formats/hub/remote.h"

namespace octavo::hub {

// The running hash of a file's bytes, of the kind that the hub gave for it.
class Checksum {
 public:
  explicit Checksum(const RemoteFile& file);

  void add(std::string_view bytes);
  void add_file(const std::filesystem::path& path);

  // Ends the sum.
  bool matches();

 private:
  std::string expected_;
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

// Whether `path` exists and holds exactly that file.
bool is_intact(const std::filesystem::path& path, const RemoteFile& file);

}  // namespace octavo::hub
