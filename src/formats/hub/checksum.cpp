#include "formats/hub/checksum.h"

#include <fstream>
#include <vector>

#include "base/fail.h"

namespace octavo::hub {

Checksum::Checksum(const RemoteFile& file) : expected_(file.hash) {
  if (file.hash.size() == kSha1Digits)
    hasher_.emplace<base::Sha1>().add(fmt::format("blob {}{}", file.size, '\0'));
}

void Checksum::add(std::string_view bytes) {
  std::visit([&](auto& hasher) { hasher.add(bytes); }, hasher_);
}

void Checksum::add_file(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  std::vector<char> buffer(1 << 20);
  while (stream) {
    stream.read(buffer.data(), std::ssize(buffer));
    add({buffer.data(), static_cast<std::size_t>(stream.gcount())});
  }
  if (!stream.eof()) fail(ErrorKind::io, "cannot read {}", path.string());
}

bool Checksum::matches() const {
  return std::visit([](const auto& hasher) { return base::to_hex(hasher.digest()); }, hasher_) == expected_;
}

bool is_intact(const std::filesystem::path& path, const RemoteFile& file) {
  std::error_code error;
  if (std::filesystem::file_size(path, error) != file.size || error) return false;
  Checksum checksum(file);
  checksum.add_file(path);
  return checksum.matches();
}

}  // namespace octavo::hub
