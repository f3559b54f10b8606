#include "base/os/system.h"

#include <sys/sysctl.h>

#include <cstdint>

namespace octavo::base {
namespace {

// Zero for a name that the system does not know.
template <class Number>
Number read_setting(const char* name) {
  Number value = 0;
  std::size_t size = sizeof(value);
  return ::sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}

}  // namespace

int allowed_processors() { return read_setting<int>("hw.logicalcpu"); }

#ifdef __aarch64__
ProcessorFeatures processor_features() {
  return {.neon_dot_product = read_setting<int>("hw.optional.arm.FEAT_DotProd") != 0,
          .neon_i8mm = read_setting<int>("hw.optional.arm.FEAT_I8MM") != 0};
}
#else
bool may_use_tile_registers() { return false; }
#endif

std::size_t usable_memory() { return read_setting<std::uint64_t>("hw.memsize"); }

}  // namespace octavo::base
