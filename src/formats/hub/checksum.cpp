#include "formats/hub/checksum.h"

#include <openssl/evp.h>

#include <array>
#include <fstream>
#include <vector>

#include "base/fail.h"

namespace octavo::hub {

Checksum::Checksum(const RemoteFile& file)
    : expected_(file.hash), context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  const bool is_git_blob = file.hash.size() == 40;
  if (!context_ || EVP_DigestInit_ex(context_.get(), is_git_blob ? EVP_sha1() : EVP_sha256(), nullptr) != 1) {
    fail(ErrorKind::internal, "OpenSSL cannot compute the checksum of {}", file.name);
  }
  if (is_git_blob) add(fmt::format("blob {}{}", file.size, '\0'));
}

void Checksum::add(std::string_view bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }

void Checksum::add_file(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  std::vector<char> buffer(1 << 20);
  while (stream) {
    stream.read(buffer.data(), std::ssize(buffer));
    add({buffer.data(), static_cast<std::size_t>(stream.gcount())});
  }
  if (!stream.eof()) fail(ErrorKind::io, "cannot read {}", path.string());
}

bool Checksum::matches() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_DigestFinal_ex(context_.get(), digest.data(), &size);
  std::string hex;
  for (unsigned i = 0; i < size; ++i) hex += fmt::format("{:02x}", digest[i]);
  return hex == expected_;
}

bool is_intact(const std::filesystem::path& path, const RemoteFile& file) {
  std::error_code error;
  if (std::filesystem::file_size(path, error) != file.size || error) return false;
  Checksum checksum(file);
  checksum.add_file(path);
  return checksum.matches();
}

}  // namespace octavo::hub
