#include "base/os/memory.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/fail.h"
#include "base/os/pages.h"

namespace octavo::base {
namespace {

[[noreturn]] void fail_to_reserve(std::size_t bytes) {
  fail(ErrorKind::out_of_memory,
       "cannot reserve {} of memory; use a smaller model, weights q4, or a lower cache_memory or chunk",
       format_bytes(bytes));
}

}  // namespace

LazyMemory::LazyMemory(std::size_t bytes, Pages pages) : LazyMemory(addresses(bytes, pages)) {
  commit(bytes);
}

LazyMemory LazyMemory::addresses(std::size_t bytes, Pages page_size) {
  LazyMemory memory;
  if (bytes == 0) return memory;
  constexpr std::size_t kHugePage = std::size_t{2} << 20U;
  const std::size_t slack = bytes >= kHugePage ? kHugePage : 0;
  std::byte* address = pages::reserve(bytes + slack);
  if (address == nullptr) fail_to_reserve(bytes);
  memory.mapping_ = {address, bytes + slack};
  memory.data_ = address;
  memory.size_ = bytes;
  if (slack == 0) return memory;
  memory.data_ += (kHugePage - reinterpret_cast<std::uintptr_t>(address) % kHugePage) % kHugePage;
  pages::prefer_huge({memory.data_, bytes}, page_size != Pages::small);
  return memory;
}

void LazyMemory::commit(std::size_t bytes) {
  bytes = std::min(bytes, size_);
  if (bytes <= committed_) return;
  const std::size_t end = in_whole_pages(bytes);
  if (!pages::commit({data_ + committed_, end - committed_})) fail_to_reserve(end - committed_);
  committed_ = end;
}

LazyMemory::LazyMemory(LazyMemory&& other) noexcept { *this = std::move(other); }

LazyMemory& LazyMemory::operator=(LazyMemory&& other) noexcept {
  std::swap(mapping_, other.mapping_);
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  std::swap(committed_, other.committed_);
  return *this;
}

LazyMemory::~LazyMemory() {
  if (!mapping_.empty()) pages::release(mapping_);
}

void LazyMemory::discard(std::size_t offset, std::size_t bytes) {
  if (offset < committed_) pages::discard({data_ + offset, std::min(bytes, committed_ - offset)});
}

void LazyMemory::discard_except(const std::vector<bool>& kept, std::size_t stride) {
  std::size_t begin = 0;
  const auto discard_up_to = [&](std::size_t end) {
    if (end > begin) discard(begin, end - begin);
  };
  for (std::size_t part = 0; part < kept.size(); ++part) {
    if (!kept[part]) continue;
    discard_up_to(std::min(part * stride, size_) / pages::size() * pages::size());
    begin = in_whole_pages((part + 1) * stride);
  }
  discard_up_to(in_whole_pages(size_));
}

std::size_t LazyMemory::in_whole_pages(std::size_t bytes) {
  const std::size_t page = pages::size();
  return (bytes + page - 1) / page * page;
}

std::size_t LazyMemory::resident_bytes() const { return pages::resident_bytes({data_, size_}); }

std::string format_bytes(std::size_t bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGT";
  for (; amount >= 1024 && unit[1] != '\0'; ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}iB", amount, *unit);
}

}  // namespace octavo::base
