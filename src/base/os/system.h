#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace octavo::base {

// The number of logical processors in the affinity mask, or 0 if the system does not report it.
int allowed_processors();

// The instruction set extensions that the processor has and the system has enabled.
struct ProcessorFeatures {
  bool avx2 = false;  // With FMA and F16C.
  bool avx_vnni = false;
  bool avx512 = false;  // F, BW, DQ and VL.
  bool avx512_vnni = false;
  bool amx_bf16 = false;
  bool amx_int8 = false;  // Call may_use_tile_registers before using it.
  bool neon_dot_product = false;
  bool neon_i8mm = false;
};

ProcessorFeatures processor_features();

// Only on x86: asks the system to enable the AMX tile registers for all threads of this process. It may
// refuse.
bool may_use_tile_registers();

// The machine's memory, or the limit of the cgroup or of `ulimit -v` if that is lower.
std::size_t usable_memory();

struct CgroupLimits {
  std::optional<int> cpus;
  std::optional<std::size_t> memory;
};

// The tightest limits of the process's cgroups (version 1 or 2) and their ancestors.
CgroupLimits read_cgroup_limits(const std::filesystem::path& membership = "/proc/self/cgroup",
                                const std::filesystem::path& root = "/sys/fs/cgroup");

}  // namespace octavo::base
