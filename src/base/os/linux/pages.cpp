#include "base/os/pages.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>

#include "base/os/memory.h"

namespace octavo::base {

void pages::prefer_huge(std::span<std::byte> range, bool huge) {
  ::madvise(range.data(), range.size(), huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

void pages::discard(std::span<std::byte> range) { ::madvise(range.data(), range.size(), MADV_DONTNEED); }

// mincore would be simpler, but it also counts pages that were only read, which all share one page of zeros.
std::size_t pages::resident_bytes(std::span<const std::byte> range) {
  constexpr std::uint64_t kPresentAndExclusive = std::uint64_t{1} << 63U | std::uint64_t{1} << 56U;
  const std::size_t page = size();
  std::ifstream map;
  map.rdbuf()->pubsetbuf(nullptr, 0);  // The file allows only reads of whole entries, one for each page.
  map.open("/proc/self/pagemap", std::ios::binary);
  map.seekg(static_cast<std::streamoff>(reinterpret_cast<std::uintptr_t>(range.data()) / page *
                                        sizeof(std::uint64_t)));
  std::array<std::uint64_t, 4096> entries{};
  std::size_t resident = 0;
  for (std::size_t left = (range.size() + page - 1) / page; left > 0;) {
    const std::size_t count = std::min(left, entries.size());
    if (!map.read(reinterpret_cast<char*>(entries.data()),
                  static_cast<std::streamsize>(count * sizeof(std::uint64_t))))
      return 0;
    for (std::size_t i = 0; i < count; ++i)
      resident += (entries[i] & kPresentAndExclusive) == kPresentAndExclusive ? page : 0;
    left -= count;
  }
  return resident;
}

void trim_heap() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

}  // namespace octavo::base
