#include "base/os/pages.h"

#include <malloc/malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <vector>

#include "base/os/memory.h"

namespace octavo::base {

void pages::prefer_huge(std::span<std::byte> /*range*/, bool /*huge*/) {}

// Here madvise would leave the old contents readable, so new pages take their place.
void pages::discard(std::span<std::byte> range) {
  ::mmap(range.data(), range.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

std::size_t pages::resident_bytes(std::span<const std::byte> range) {
  std::vector<char> states((range.size() + size() - 1) / size());
  if (::mincore(range.data(), range.size(), states.data()) != 0) return 0;
  return size() * std::ranges::count_if(states, [](char state) { return (state & MINCORE_INCORE) != 0; });
}

void trim_heap() { ::malloc_zone_pressure_relief(nullptr, 0); }

}  // namespace octavo::base
