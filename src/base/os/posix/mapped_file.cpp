#include "base/os/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>

#include "base/fail.h"
#include "base/os/descriptor.h"

namespace octavo::base {
namespace {

[[noreturn]] void fail_to_map(const std::filesystem::path& path, int error) {
  fail(error == ENOMEM ? ErrorKind::out_of_memory : ErrorKind::io, "cannot open {}: {}", path.string(),
       std::generic_category().message(error));
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status {};
  if (!file.is_open() || ::fstat(file.number(), &status) != 0) fail_to_map(path, errno);
  if (S_ISDIR(status.st_mode)) fail_to_map(path, EISDIR);
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorKind::io, "cannot open {}: it is a pipe or a device; save it as a file first", path.string());
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return;
  void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (address == MAP_FAILED) fail_to_map(path, errno);
  bytes_ = {static_cast<const std::byte*>(address), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::evict_pages(std::span<const std::byte> range) {
  ::madvise(const_cast<std::byte*>(range.data()), range.size(), MADV_DONTNEED);
}

}  // namespace octavo::base
