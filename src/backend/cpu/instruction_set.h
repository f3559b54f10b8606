#pragma once

#include <string_view>
#include <vector>

#include "backend/cpu/kernels/kernels.h"

namespace octavo::cpu {

struct InstructionSet {
  std::string_view name;
  const Kernels* kernels;
};

Kernels with_amx(Kernels kernels, const AmxKernels& amx);

// The instruction sets that this processor and its system can run, fastest first. The last is "portable".
std::vector<InstructionSet> available_instruction_sets();

// Whether they lack a fused multiply-add, as the portable kernels do except on ARM. All others give the same
// bits.
bool rounds_twice(const Kernels& kernels);

// Whether each kernel gives the portable one's result on a small sample. Emulators and hypervisors have
// announced instructions that they get wrong.
bool agrees_with_portable(const Kernels& kernels);

// Returns the named one of `available`, or for "auto" the first that agrees with the portable kernels.
InstructionSet choose_instruction_set(
    std::string_view name, const std::vector<InstructionSet>& available = available_instruction_sets());

}  // namespace octavo::cpu
