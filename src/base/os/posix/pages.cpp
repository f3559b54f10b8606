#include "base/os/pages.h"

#include <sys/mman.h>
#include <unistd.h>

namespace octavo::base::pages {

std::size_t size() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

std::byte* reserve(std::size_t bytes) {
  void* address =
      ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return address == MAP_FAILED ? nullptr : static_cast<std::byte*>(address);
}

void release(std::span<std::byte> reserved) { ::munmap(reserved.data(), reserved.size()); }

bool commit(std::span<std::byte> /*range*/) { return true; }

}  // namespace octavo::base::pages
