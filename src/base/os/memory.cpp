#include "base/os/memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <utility>

#include "base/fail.h"

namespace octavo::base {
namespace {

std::size_t page_size() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

}  // namespace

LazyMemory::LazyMemory(std::size_t bytes, Pages pages) : size_(bytes) {
  if (bytes == 0) return;
  constexpr std::size_t kHugePage = std::size_t{2} << 20U;
  const std::size_t slack = bytes >= kHugePage ? kHugePage : 0;
  void* address = ::mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) {
    fail(ErrorKind::out_of_memory,
         "cannot reserve {} of memory; use a smaller model, weights q4, or a lower cache_memory or chunk",
         format_bytes(bytes));
  }
  mapping_ = {static_cast<std::byte*>(address), bytes + slack};
  data_ = mapping_.data();
  if (slack == 0) return;
  data_ += (kHugePage - reinterpret_cast<std::uintptr_t>(address) % kHugePage) % kHugePage;
#ifdef MADV_HUGEPAGE
  ::madvise(data_, bytes, pages == Pages::small ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
#endif
}

LazyMemory::LazyMemory(LazyMemory&& other) noexcept { *this = std::move(other); }

LazyMemory& LazyMemory::operator=(LazyMemory&& other) noexcept {
  std::swap(mapping_, other.mapping_);
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  return *this;
}

LazyMemory::~LazyMemory() {
  if (!mapping_.empty()) ::munmap(mapping_.data(), mapping_.size());
}

void LazyMemory::discard(std::size_t offset, std::size_t bytes) {
  ::madvise(data_ + offset, bytes, MADV_DONTNEED);
}

void LazyMemory::discard_except(const std::vector<bool>& kept, std::size_t stride) {
  std::size_t begin = 0;
  const auto discard_up_to = [&](std::size_t end) {
    if (end > begin) discard(begin, end - begin);
  };
  for (std::size_t part = 0; part < kept.size(); ++part) {
    if (!kept[part]) continue;
    discard_up_to(std::min(part * stride, size_) / page_size() * page_size());
    begin = in_whole_pages((part + 1) * stride);
  }
  discard_up_to(in_whole_pages(size_));
}

std::size_t LazyMemory::in_whole_pages(std::size_t bytes) {
  const std::size_t page = page_size();
  return (bytes + page - 1) / page * page;
}

// mincore would be simpler, but it also counts pages that were only read, which all share one page of zeros.
std::size_t LazyMemory::committed_bytes(std::size_t offset, std::size_t bytes) const {
  constexpr std::uint64_t kPresentAndExclusive = std::uint64_t{1} << 63U | std::uint64_t{1} << 56U;
  const std::size_t page = page_size();
  std::ifstream map;
  map.rdbuf()->pubsetbuf(nullptr, 0);  // The file allows only reads of whole entries, one for each page.
  map.open("/proc/self/pagemap", std::ios::binary);
  map.seekg(static_cast<std::streamoff>(reinterpret_cast<std::uintptr_t>(data_ + offset) / page *
                                        sizeof(std::uint64_t)));
  std::array<std::uint64_t, 4096> entries{};
  std::size_t committed = 0;
  for (std::size_t left = (bytes + page - 1) / page; left > 0;) {
    const std::size_t count = std::min(left, entries.size());
    if (!map.read(reinterpret_cast<char*>(entries.data()),
                  static_cast<std::streamsize>(count * sizeof(std::uint64_t))))
      return 0;
    for (std::size_t i = 0; i < count; ++i)
      committed += (entries[i] & kPresentAndExclusive) == kPresentAndExclusive ? page : 0;
    left -= count;
  }
  return committed;
}

void trim_heap() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

std::string format_bytes(std::size_t bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGT";
  for (; amount >= 1024 && unit[1] != '\0'; ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}iB", amount, *unit);
}

}  // namespace octavo::base
