#include "backend/cpu/kernels/avx512.h"

#include "backend/cpu/kernels/table.h"

namespace octavo::cpu {

const Kernels kAvx512Kernels = kernel_table<Avx512>();

}  // namespace octavo::cpu
