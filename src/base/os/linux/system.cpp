#include "base/os/system.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace octavo::base {

int allowed_processors() {
  cpu_set_t allowed;
  return ::sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 0;
}

#ifdef __aarch64__
ProcessorFeatures processor_features() {
  return {.neon_dot_product = (::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0,
          .neon_i8mm = (::getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0};
}
#elif defined(__x86_64__)
bool may_use_tile_registers() {
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM, since Linux 5.16
  constexpr int kTileData = 18;
  return ::syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#else
ProcessorFeatures processor_features() { return {}; }
#endif

std::size_t usable_memory() {
  const auto installed = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  rlimit address_space{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &address_space);
  return std::min<std::size_t>(
      {installed, read_cgroup_limits().memory.value_or(installed), address_space.rlim_cur});
}

}  // namespace octavo::base
