#include "base/os/system.h"

#include <bit>

#include "base/os/windows/win32.h"

namespace octavo::base {

// The mask is zero for a process that spans several groups of 64 processors.
int allowed_processors() {
  DWORD_PTR process = 0, system = 0;
  ::GetProcessAffinityMask(::GetCurrentProcess(), &process, &system);
  return process != system ? std::popcount(process)
                           : static_cast<int>(::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

// AMX is left unused, since Wine cannot show that Windows saves its registers.
bool may_use_tile_registers() { return false; }

std::size_t usable_memory() {
  MEMORYSTATUSEX status{.dwLength = sizeof(MEMORYSTATUSEX)};
  ::GlobalMemoryStatusEx(&status);
  return status.ullTotalPhys;
}

}  // namespace octavo::base
