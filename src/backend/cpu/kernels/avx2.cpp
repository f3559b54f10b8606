#include "backend/cpu/kernels/avx2.h"

#include "backend/cpu/kernels/table.h"

namespace octavo::cpu {

const Kernels kAvx2Kernels = kernel_table<Avx2>();

}  // namespace octavo::cpu
