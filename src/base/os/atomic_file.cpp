#include "base/os/atomic_file.h"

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
    if (is_read_only(path_))
      fail(ErrorKind::io, "cannot write {}: it is read-only; choose another name", path_.string());
    if (fs::is_symlink(path_, error)) path_ = fs::canonical(path_);
  } else if (fs::is_symlink(path_, error)) {
    fail(ErrorKind::io, "cannot write {}: it is a link to nothing; choose another name", path_.string());
  }
  temporary_ = path_.native();
  check(descriptor_.create_beside(temporary_, kUnfinishedSuffix));
}

AtomicFile::~AtomicFile() {
  descriptor_ = Descriptor();
  if (!temporary_.empty()) delete_file(temporary_);
}

void AtomicFile::write(std::span<const std::byte> bytes) { check(descriptor_.write_all(bytes)); }

void AtomicFile::commit(Durability durability) {
  if (durability == Durability::power) check(descriptor_.flush_to_disk());
  descriptor_ = Descriptor();  // On Windows, a reader could not open a file that is open for writing.
  check(replace_file(temporary_, path_));
  temporary_.clear();
}

void AtomicFile::check(std::error_code error) const {
  if (!error) return;
  fail(ErrorKind::io, "cannot write {}: {}; {}", path_.string(), error.message(),
       is_out_of_space(error) ? "make room on the disk"
                              : "choose a folder that exists and that you may write to");
}

}  // namespace octavo::base
