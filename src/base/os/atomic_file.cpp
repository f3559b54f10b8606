#include "base/os/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "base/os/folder.h"

namespace octavo::base {

AtomicFile::AtomicFile(std::filesystem::path path) : path_(std::move(path)) {
  namespace fs = std::filesystem;
  std::error_code error;
  // A rename would replace a device or a symbolic link itself, and the user means the link's target.
  if (fs::exists(path_, error)) {
    if (!fs::is_regular_file(path_, error)) {
      fail(ErrorKind::io, "cannot write {}: it is not a plain file; choose another name", path_.string());
    }
    // A rename would ignore the file's own permissions.
    if (::access(path_.c_str(), W_OK) != 0 && errno == EACCES)
      fail(ErrorKind::io, "cannot write {}: it is read-only; choose another name", path_.string());
    if (fs::is_symlink(path_, error)) path_ = fs::canonical(path_);
  } else if (fs::is_symlink(path_, error)) {
    fail(ErrorKind::io, "cannot write {}: it is a link to nothing; choose another name", path_.string());
  }
  temporary_ = fmt::format("{}.XXXXXX{}", path_.string(), kUnfinishedSuffix);
  descriptor_ = Descriptor(::mkostemps(temporary_.data(), kUnfinishedSuffix.size(), O_CLOEXEC));
  if (!descriptor_.is_open()) fail_with_errno();
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  if (!descriptor_.write_all(bytes)) fail_with_errno();
}

void AtomicFile::commit(Durability durability) {
  if (durability == Durability::power && ::fsync(descriptor_.number()) != 0) fail_with_errno();
  if (::rename(temporary_.c_str(), path_.c_str()) != 0) fail_with_errno();
  temporary_.clear();
}

void AtomicFile::fail_with_errno() const {
  const std::error_code error(errno, std::generic_category());
  fail(ErrorKind::io, "cannot write {}: {}; {}", path_.string(), error.message(),
       is_out_of_space(error) ? "make room on the disk"
                              : "choose a folder that exists and that you may write to");
}

}  // namespace octavo::base
