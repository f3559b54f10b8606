#include "backend/cpu/kernels/neon.h"

namespace octavo::cpu {
namespace {

struct NeonI8mm : Neon {
  static I multiply_pairs(I sums, I two_tokens, I two_rows) {
    return vmmlaq_s32(sums, (int8x16_t)two_tokens, (int8x16_t)two_rows);
  }
};

}  // namespace

const Kernels kNeonI8mmKernels = kernel_table<NeonI8mm>();

}  // namespace octavo::cpu
