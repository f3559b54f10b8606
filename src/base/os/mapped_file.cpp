#include "base/os/mapped_file.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/os/pages.h"

namespace octavo::base {

MappedFile::MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

MappedFile& MappedFile::operator=(MappedFile&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  return *this;
}

void MappedFile::evict(std::span<const std::byte> range) const {
  const auto base = reinterpret_cast<std::uintptr_t>(bytes_.data());
  const auto first = reinterpret_cast<std::uintptr_t>(range.data());
  const std::uintptr_t begin = std::max(first, base);
  const std::uintptr_t end = std::min(first + range.size(), base + bytes_.size());
  if (begin >= end) return;
  // Rounding outwards is harmless: a neighbour's page comes back from the page cache when it is read.
  const std::size_t offset = (begin - base) / pages::size() * pages::size();
  evict_pages(bytes_.subspan(offset, end - base - offset));
}

}  // namespace octavo::base
