#ifdef __x86_64__

#include <cpuid.h>

#include "base/os/system.h"

namespace octavo::base {
namespace {

struct CpuidRegisters {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

// All registers are zero for a leaf that the processor lacks.
CpuidRegisters read_cpuid(unsigned leaf, unsigned subleaf) {
  CpuidRegisters registers;
  __get_cpuid_count(leaf, subleaf, &registers.eax, &registers.ebx, &registers.ecx, &registers.edx);
  return registers;
}

}  // namespace

ProcessorFeatures processor_features() {
  constexpr unsigned kAvxVnni = 1U << 4U;
  constexpr unsigned kAmxBf16 = 1U << 22U;
  constexpr unsigned kAmxInt8 = 1U << 25U;
  // The builtin also checks that the system saves the registers. CPUID covers the names that older compilers
  // lack.
  ProcessorFeatures has;
  has.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
             (read_cpuid(1, 0).ecx & bit_F16C) != 0;
  has.avx_vnni = has.avx2 && (read_cpuid(7, 1).eax & kAvxVnni) != 0;
  has.avx512 = has.avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  has.avx512_vnni = has.avx512 && __builtin_cpu_supports("avx512vnni");
  has.amx_bf16 = (read_cpuid(7, 0).edx & kAmxBf16) != 0;
  has.amx_int8 = (read_cpuid(7, 0).edx & kAmxInt8) != 0;
  return has;
}

}  // namespace octavo::base

#endif
