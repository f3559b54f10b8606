#include "base/os/system.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>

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

}  // namespace octavo::base
