#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace octavo::base {

// How many threads are worth running: the physical cores that affinity and cgroups leave this process.
int usable_cpus();

// The logical processors in the affinity mask; 0 if the system does not tell.
int allowed_processors();

// Whether the processor has Intel's matrix unit for bfloat16.
bool has_amx();

// Asks the system to keep that unit's registers for all of this process's threads, which it may refuse.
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
