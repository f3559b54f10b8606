#include "backend/cpu/kernels/neon.h"

namespace octavo::cpu {

const Kernels kNeonKernels = kernel_table<Neon>();

}  // namespace octavo::cpu
