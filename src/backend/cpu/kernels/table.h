#pragma once

#include "backend/cpu/kernels/attention.h"
#include "backend/cpu/kernels/elementwise.h"
#include "backend/cpu/kernels/matmul.h"

// The kernels are templates over an instruction set `S`, which has:
//
//   Vectors<N>                      its base, for N lanes of 32 bits
//   fma, load_half, store_half      floats
//   load_words, store_bytes         16 bits to a lane, unsigned; a lane to 8 bits
//   prepare, dot, kDotIsBiased      four 8-bit weights times four inputs, added to each lane
//   dot_nibbles, widen              the same for weights 0 to 15; 8 of them may pile up before widen
//   kTileVectors, kTileTokens       the matmul tile that suits its registers
//
// Each instruction set is a source file with its own compiler flags. All that it includes must have internal
// linkage, or the linker could hand its code to a processor that lacks it. So: no standard templates here.
namespace octavo::cpu {
namespace {

template <class S>
constexpr Kernels kernel_table() {
  return {
      .multiply = {multiply<S, FloatBlock<float>>, multiply<S, FloatBlock<Half>>,
                   multiply<S, FloatBlock<Brain>>, multiply<S, Q8Block>, multiply<S, Q4Block>,
                   multiply<S, Q6Block>},
      .attend = {attend<S, Half>, attend<S, float>},
      .quantize = quantize<S>,
      .quantize_nibbles = quantize_nibbles<S>,
      .rms_norm = rms_norm<S>,
      .swiglu = swiglu<S>,
      .to_half = to_half<S>,
  };
}

}  // namespace
}  // namespace octavo::cpu
