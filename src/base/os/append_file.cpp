#include "base/os/append_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace octavo::base {

AppendFile::AppendFile(std::filesystem::path path) : path_(std::move(path)) {
  std::filesystem::create_directories(path_.parent_path());
  descriptor_ =
      Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666));
  if (!descriptor_.is_open()) throw_errno();
}

std::uint64_t AppendFile::size() const {
  struct stat status {};
  if (::fstat(descriptor_.number(), &status) != 0) throw_errno();
  return status.st_size;
}

void AppendFile::append(std::string_view bytes) {
  if (!descriptor_.write_all(std::as_bytes(std::span(bytes)))) throw_errno();
}

void AppendFile::clear() {
  if (::ftruncate(descriptor_.number(), 0) != 0) throw_errno();
}

void AppendFile::publish_as(const std::filesystem::path& destination) {
  if (::fsync(descriptor_.number()) != 0) throw_errno();
  std::filesystem::rename(path_, destination);
}

void AppendFile::throw_errno() const {
  const std::error_code code(errno, std::generic_category());
  throw std::filesystem::filesystem_error("cannot write", path_, code);
}

}  // namespace octavo::base
