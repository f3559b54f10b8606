#pragma once

#include "backend/cpu/kernels/antidiagonals.h"
#include "backend/cpu/kernels/byte_tiles.h"
#include "backend/cpu/kernels/elementwise.h"
#include "backend/cpu/kernels/float_tiles.h"
#include "backend/cpu/kernels/matmul.h"

// The kernels are templates over an instruction set `S`, which has:
//
//   Vectors<N>                      its base, for N lanes of 32 bits
//   fma, load_half, store_half      floats
//   load_words, store_bytes         16 bits to a lane, unsigned; a lane to 8 bits
//   prepare, dot, kDotIsBiased      four 8-bit weights times four inputs, added to each lane
//   dot_nibbles, widen              the same for unsigned weights of 4, 5 or 6 bits, of which 8, 4 or 2
//                                   steps may pile up before widen
//   load_byte_pairs, store_words    two signed bytes to a lane, as 16 bits each; a lane to 16 bits
//   dot_pairs                       two 16-bit numbers times two, added to each lane
//   kTileVectors, kTileTokens       the matmul tile that suits its registers
//
// Each instruction set is a source file with its own compiler flags. All that it includes must have internal
// linkage, or the linker could hand its code to a processor that lacks it. So: no standard templates here.
namespace octavo::cpu {
namespace {

template <class S>
struct TilesOf {
  template <int Q>
  using Halves = FloatTiles<S, Half, Q>;
  template <int Q>
  using Floats = FloatTiles<S, float, Q>;
  template <int Q>
  using Bytes = ByteTiles<S, Q>;
};

template <class S>
constexpr Kernels kernel_table() {
  return {
      .multiply = {multiply<S, FloatBlock<float>>, multiply<S, FloatBlock<Half>>,
                   multiply<S, FloatBlock<Brain>>, multiply<S, PlainBlock<8>>, multiply<S, PlainBlock<4>>,
                   multiply<S, PlainBlock<5>>, multiply<S, MinimumBlock<4>>, multiply<S, MinimumBlock<5>>,
                   multiply<S, Q6Block>, multiply<S, WideBlock>},
      .attend = {attend<TilesOf<S>::template Halves>, attend<TilesOf<S>::template Floats>,
                 attend<TilesOf<S>::template Bytes>},
      .merge = merge<S>,
      .unpack_keys = {unpack_float_keys<S, Half>, unpack_float_keys<S, float>, unpack_byte_keys<S>},
      .antidiagonals = antidiagonals<S>,
      .exponentials = exponentials<S>,
      .spread_outliers = spread_outliers<S>,
      .quantize_head = quantize_head<S>,
      .quantize = quantize<S>,
      .quantize_nibbles = quantize_nibbles<S>,
      .rms_norm = rms_norm<S>,
      .gate = {gate<S, false>, gate<S, true>},
      .to_half = to_half<S>,
  };
}

}  // namespace
}  // namespace octavo::cpu
