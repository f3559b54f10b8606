#include "base/os/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "base/os/descriptor.h"

namespace octavo::base {
namespace {

constexpr int kPopulateRead = 22;  // MADV_POPULATE_READ, which headers before Linux 5.14 lack.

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

MappedFile::MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

MappedFile& MappedFile::operator=(MappedFile&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  return *this;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::populate() const {
  for (const int advice : {MADV_HUGEPAGE, kPopulateRead})
    ::madvise(const_cast<std::byte*>(bytes_.data()), bytes_.size(), advice);
}

void MappedFile::evict(std::span<const std::byte> range) const {
  const auto base = reinterpret_cast<std::uintptr_t>(bytes_.data());
  const auto first = reinterpret_cast<std::uintptr_t>(range.data());
  const std::uintptr_t begin = std::max(first, base);
  const std::uintptr_t end = std::min(first + range.size(), base + bytes_.size());
  if (begin >= end) return;
  // Rounding outwards is harmless: a neighbour's page comes back from the page cache when it is read.
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t offset = (begin - base) / page * page;
  ::madvise(const_cast<std::byte*>(bytes_.data()) + offset, end - base - offset, MADV_DONTNEED);
}

void evict_mappings_in(const std::filesystem::path& folder) {
  std::error_code error;
  const std::string inside = " " + std::filesystem::canonical(folder, error).string() + "/";
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; !error && std::getline(mappings, line);) {
    void* begin = nullptr;
    void* end = nullptr;
    if (line.find(inside) == line.npos || line.find(" r--s ") == line.npos) continue;
    if (std::sscanf(line.c_str(), "%p-%p", &begin, &end) != 2) continue;
    ::madvise(begin, static_cast<std::byte*>(end) - static_cast<std::byte*>(begin), MADV_DONTNEED);
  }
}

}  // namespace octavo::base
