#include "base/os/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "base/fail.h"

namespace octavo::base {

AtomicFile::AtomicFile(std::filesystem::path path) : path_(std::move(path)) {
  namespace fs = std::filesystem;
  std::error_code error;
  // Renaming would replace a link or a device, where the user means what it stands for.
  if (fs::exists(path_, error)) {
    if (!fs::is_regular_file(path_, error)) {
      fail(ErrorKind::io, "cannot write {}: it is not a plain file; choose another name", path_.string());
    }
    if (fs::is_symlink(path_, error)) path_ = fs::canonical(path_);
  }
  temporary_ = fmt::format("{}.XXXXXX{}", path_.string(), kUnfinishedSuffix);
  descriptor_ = ::mkostemps(temporary_.data(), kUnfinishedSuffix.size(), O_CLOEXEC);
  if (descriptor_ < 0) fail_with_errno();
}

AtomicFile::~AtomicFile() {
  ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_with_errno();
    if (written > 0) bytes = bytes.subspan(written);
  }
}

void AtomicFile::commit(Durability durability) {
  if (durability == Durability::power && ::fsync(descriptor_) != 0) fail_with_errno();
  if (::rename(temporary_.c_str(), path_.c_str()) != 0) fail_with_errno();
  temporary_.clear();
}

void AtomicFile::fail_with_errno() const {
  const int error = errno;
  const bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  fail(ErrorKind::io, "cannot write {}: {}; {}", path_.string(), std::generic_category().message(error),
       full ? "make room on the disk" : "choose a folder that exists and that you may write to");
}

}  // namespace octavo::base
