#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "backend/cpu/instruction_set.h"

namespace octavo::cpu {

inline std::vector<InstructionSet> sets_to_test() {
#ifdef OCTAVO_EMULATED_INTRINSICS
  static const Kernels kWithAmx = with_amx(kAvx512VnniKernels, kAmxKernels);
  return {{"avx512-vnni", &kAvx512VnniKernels},
          {"amx", &kWithAmx},
          {"avx512", &kAvx512Kernels},
          {"avx2-vnni", &kAvx2VnniKernels},
          {"avx2", &kAvx2Kernels}};
#else
  return available_instruction_sets();
#endif
}

inline std::string name_of_set(const ::testing::TestParamInfo<InstructionSet>& info) {
  std::string name(info.param.name);
  std::ranges::replace(name, '-', '_');
  return name;
}

class InstructionSetTest : public ::testing::TestWithParam<InstructionSet> {
 protected:
  const Kernels& kernels = *GetParam().kernels;
  // All but the portable kernels have the same bits.
  const Kernels& twin = GetParam().name == "portable" ? kernels : *sets_to_test().front().kernels;
  std::mt19937 random{7};
};

}  // namespace octavo::cpu
