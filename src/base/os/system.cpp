#include "base/os/system.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace octavo::base {
namespace {

// The `index`th word of a file, if it is a positive number: "max" and -1 both mean no limit.
std::optional<std::int64_t> read_limit(const std::filesystem::path& path, int index = 0) {
  std::ifstream file(path);
  std::int64_t value = 0;
  for (int i = 0; i <= index; ++i) file >> value;
  return file && value > 0 ? std::optional(value) : std::nullopt;
}

template <class T>
void tighten(std::optional<T>& limit, std::int64_t value) {
  limit = std::min(limit.value_or(static_cast<T>(value)), static_cast<T>(value));
}

void apply_cgroup_folder(const std::filesystem::path& folder, CgroupLimits& limits) {
  const auto apply_quota = [&](std::optional<std::int64_t> quota, std::optional<std::int64_t> period) {
    // Rounded down: a throttled thread would stall all the others at the next barrier.
    if (quota && period) tighten(limits.cpus, std::max<std::int64_t>(1, *quota / *period));
  };
  apply_quota(read_limit(folder / "cpu.max"), read_limit(folder / "cpu.max", 1));
  apply_quota(read_limit(folder / "cpu.cfs_quota_us"), read_limit(folder / "cpu.cfs_period_us"));
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (const auto bytes = read_limit(folder / name)) tighten(limits.memory, *bytes);
  }
}

#ifdef __x86_64__
struct CpuidRegisters {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

// All registers are zero for a leaf that the processor lacks.
CpuidRegisters read_cpuid(unsigned leaf, unsigned subleaf) {
  CpuidRegisters registers;
  __get_cpuid_count(leaf, subleaf, &registers.eax, &registers.ebx, &registers.ecx, &registers.edx);
  return registers;
}
#endif

}  // namespace

CgroupLimits read_cgroup_limits(const std::filesystem::path& membership, const std::filesystem::path& root) {
  CgroupLimits limits;
  std::ifstream file(membership);
  for (std::string id, controllers, group;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, group);) {
    std::filesystem::path folder = root / controllers;
    apply_cgroup_folder(folder, limits);
    for (const auto& part : std::filesystem::path(group).relative_path()) {
      apply_cgroup_folder(folder /= part, limits);
    }
  }
  return limits;
}

int allowed_processors() {
  cpu_set_t allowed;
  return ::sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 0;
}

ProcessorFeatures processor_features() {
  ProcessorFeatures has;
#if defined(__x86_64__)
  constexpr unsigned kAvxVnni = 1U << 4U;
  constexpr unsigned kAmxInt8 = 1U << 25U;
  // The builtin also checks that the system saves the registers. CPUID covers the names that older compilers
  // lack.
  has.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
             (read_cpuid(1, 0).ecx & bit_F16C) != 0;
  has.avx_vnni = has.avx2 && (read_cpuid(7, 1).eax & kAvxVnni) != 0;
  has.avx512 = has.avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  has.avx512_vnni = has.avx512 && __builtin_cpu_supports("avx512vnni");
  has.amx_int8 = (read_cpuid(7, 0).edx & kAmxInt8) != 0;
#elif defined(__aarch64__)
  has.neon_dot_product = (::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#endif
  return has;
}

bool may_use_tile_registers() {
#if defined(__x86_64__) && defined(__linux__)
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM, since Linux 5.16
  constexpr int kTileData = 18;
  return ::syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

bool has_amx() {
#ifdef __x86_64__
  constexpr unsigned kAmxBf16 = 1U << 22U;
  return (read_cpuid(7, 0).edx & kAmxBf16) != 0;
#else
  return false;
#endif
}

std::size_t usable_memory() {
  const auto installed = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  rlimit address_space{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &address_space);
  return std::min<std::size_t>(
      {installed, read_cgroup_limits().memory.value_or(installed), address_space.rlim_cur});
}

}  // namespace octavo::base
