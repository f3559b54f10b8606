#include "formats/hub/open_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace octavo::hub {

OpenFile::OpenFile(std::filesystem::path path) : path_(std::move(path)) {
  std::filesystem::create_directories(path_.parent_path());
  descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (descriptor_ < 0) throw_errno();
}

OpenFile::~OpenFile() { ::close(descriptor_); }

void OpenFile::lock() {
  while (::flock(descriptor_, LOCK_EX) != 0) {
    // Some network file systems have no locks. A lock only saves work, so go on without.
    if (errno == ENOSYS || errno == ENOLCK || errno == EOPNOTSUPP) return;
    if (errno != EINTR) throw_errno();
  }
}

std::uint64_t OpenFile::size() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) throw_errno();
  return status.st_size;
}

void OpenFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw_errno();
    if (written > 0) bytes.remove_prefix(written);
  }
}

void OpenFile::clear() {
  if (::ftruncate(descriptor_, 0) != 0) throw_errno();
}

void OpenFile::publish_as(const std::filesystem::path& destination) {
  if (::fsync(descriptor_) != 0) throw_errno();
  std::filesystem::rename(path_, destination);
}

void OpenFile::throw_errno() const {
  const std::error_code code(errno, std::generic_category());
  throw std::filesystem::filesystem_error("cannot write", path_, code);
}

}  // namespace octavo::hub
