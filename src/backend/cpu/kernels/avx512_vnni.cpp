#include "backend/cpu/kernels/avx512_vnni.h"

#include "backend/cpu/kernels/table.h"

namespace octavo::cpu {

const Kernels kAvx512VnniKernels = kernel_table<Avx512Vnni>();

}  // namespace octavo::cpu
