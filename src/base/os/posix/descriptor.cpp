#include "base/os/descriptor.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/os/stream.h"

namespace octavo::base {
namespace {

constexpr std::size_t kLargestWrite = std::size_t{1} << 30U;  // macOS refuses 2 GiB.

std::error_code error_if(bool has_failed) { return has_failed ? last_system_error() : std::error_code(); }

}  // namespace

Descriptor::~Descriptor() {
  if (is_open()) ::close(number_);
}

std::error_code Descriptor::open_for_appending(const std::filesystem::path& path) {
  *this = Descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666));
  return error_if(!is_open());
}

std::error_code Descriptor::create_beside(Name& name, std::string_view suffix) {
  name += fmt::format(".XXXXXX{}", suffix);
  *this = Descriptor(::mkostemps(name.data(), static_cast<int>(suffix.size()), O_CLOEXEC));
  return error_if(!is_open());
}

std::error_code Descriptor::write_all(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(number_, bytes.data(), std::min(bytes.size(), kLargestWrite));
    if (written < 0 && errno != EINTR) return last_system_error();
    if (written > 0) bytes = bytes.subspan(written);
  }
  return {};
}

std::error_code Descriptor::read_size(std::uint64_t& size) const {
  struct stat status {};
  if (::fstat(number_, &status) != 0) return last_system_error();
  size = status.st_size;
  return {};
}

std::error_code Descriptor::truncate() const { return error_if(::ftruncate(number_, 0) != 0); }

std::error_code Descriptor::flush_to_disk() const {
#ifdef __APPLE__  // There fsync leaves the bytes in the drive's own cache. Not every file system has this
                  // call.
  if (::fcntl(number_, F_FULLFSYNC) == 0) return {};
#endif
  return error_if(::fsync(number_) != 0);
}

std::error_code replace_file(const Descriptor::Name& from, const std::filesystem::path& to) {
  return error_if(std::rename(from.c_str(), to.c_str()) != 0);
}

void delete_file(const Descriptor::Name& name) { ::unlink(name.c_str()); }

bool is_read_only(const std::filesystem::path& file) {
  return ::access(file.c_str(), W_OK) != 0 && errno == EACCES;
}

}  // namespace octavo::base
