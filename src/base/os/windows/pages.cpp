#include "base/os/pages.h"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "base/os/memory.h"
#include "base/os/windows/win32.h"

// It needs windows.h before it.
#include <psapi.h>

namespace octavo::base {

std::size_t pages::size() {
  SYSTEM_INFO system{};
  ::GetSystemInfo(&system);
  return system.dwPageSize;
}

std::byte* pages::reserve(std::size_t bytes) {
  return static_cast<std::byte*>(::VirtualAlloc(nullptr, bytes, MEM_RESERVE, PAGE_READWRITE));
}

void pages::release(std::span<std::byte> reserved) { ::VirtualFree(reserved.data(), 0, MEM_RELEASE); }

bool pages::commit(std::span<std::byte> range) {
  return ::VirtualAlloc(range.data(), range.size(), MEM_COMMIT, PAGE_READWRITE) != nullptr;
}

// Large pages need a privilege that users lack, and cannot be committed lazily.
void pages::prefer_huge(std::span<std::byte> /*range*/, bool /*huge*/) {}

void pages::discard(std::span<std::byte> range) {
  if (range.empty()) return;  // To VirtualFree, no bytes would mean all.
  ::VirtualFree(range.data(), range.size(), MEM_DECOMMIT);
  // Another process may take the freed share of the commit limit first. Its owner needs the range, so wait.
  constexpr DWORD kRetryMs = 10;
  while (!commit(range)) ::Sleep(kRetryMs);
}

std::size_t pages::resident_bytes(std::span<const std::byte> range) {
  const std::size_t page = size();
  std::vector<PSAPI_WORKING_SET_EX_INFORMATION> states((range.size() + page - 1) / page);
  for (std::size_t i = 0; i < states.size(); ++i)
    states[i].VirtualAddress = const_cast<std::byte*>(&range[i * page]);
  const auto bytes = static_cast<DWORD>(std::span(states).size_bytes());
  if (!::QueryWorkingSetEx(::GetCurrentProcess(), states.data(), bytes)) return 0;
  return page *
         std::ranges::count_if(states, [](const auto& state) { return state.VirtualAttributes.Valid != 0; });
}

void trim_heap() { ::_heapmin(); }

}  // namespace octavo::base
