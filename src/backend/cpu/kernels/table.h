#pragma once

#include "backend/cpu/kernels/antidiagonals.h"
#include "backend/cpu/kernels/elementwise.h"
#include "backend/cpu/kernels/float_tiles.h"
#include "backend/cpu/kernels/head_vectors.h"
#include "backend/cpu/kernels/integer_tiles.h"
#include "backend/cpu/kernels/matmul.h"
#include "backend/cpu/kernels/recurrence.h"
#include "backend/cpu/kernels/strips.h"

// The kernels are templates over an instruction set `S`, which provides:
//
//   Vectors<N>                      its base class, with vector types of N 32-bit lanes
//   fma, load_half, store_half      multiply-add, and conversion from and to float16
//   load_words, store_bytes         widens unsigned 16-bit numbers to lanes; narrows lanes to 8 bits
//   load_bytes, look_up             widens unsigned bytes to lanes; looks each byte up in a table of 16
//   gather                          looks each lane up in a table of 32-bit numbers
//   prepare, dot                    adds four 8-bit weights times four inputs to each lane
//   kDotIsBiased                    true if dot leaves the weights' bias of 128 for the caller to cancel
//   dot_nibbles, widen              as dot, for unsigned weights of up to 4, 5, 6 or 7 bits; widen
//                                   must follow after 8, 4, 2 or 1 calls, as the sums may have only 16 bits
//   dot_small                       as dot, for unsigned weights of up to 7 bits
//   store_words                     narrows lanes to 16 bits
//   dot_pairs                       adds the dot product of two pairs of 16-bit numbers to each lane
//   kTileVectors, kTileTokens       the shape of the matmul's register tile
//
// It may also provide:
//
//   kHasWideSums                    if dot_nibbles never needs widen
//   high_nibbles                    shifts each byte down by four bits
//   input_quad                      four inputs in a form of its own, for dot and dot_nibbles
//   multiply_pairs                  adds the four products of two tokens and two rows, of 8 columns each
//
// Each instruction set is a source file with its own compiler flags. Everything that it includes must have
// internal linkage, or the linker could pick that copy of a function for a processor that cannot run it. So
// the kernels use no templates of the standard library.
namespace octavo::cpu {
namespace {

template <class S, class... Blocks>
constexpr Kernels kernel_table_for(BlockList<Blocks...> /*quantised*/) {
  return {
      .multiply = {multiply<S, FloatBlock<float>>, multiply<S, FloatBlock<Half>>,
                   multiply<S, FloatBlock<Bfloat16>>, multiply<S, Blocks>...},
      .attend = {attend<S, FloatTiles<S, Half>>, attend<S, FloatTiles<S, float>>,
                 attend<S, IntegerTiles<S, 1>>, attend<S, IntegerTiles<S, 2>>},
      .merge = merge<S>,
      .unpack_keys = {unpack_float_keys<S, Half>, unpack_float_keys<S, float>, unpack_integer_keys<S, 1>,
                      unpack_integer_keys<S, 2>},
      .antidiagonals = antidiagonals<S>,
      .exponentials = exponentials<S>,
      .hadamard_transform = hadamard_transform<S>,
      .rotate_blocks = rotate_blocks<S>,
      .quantize_to_bytes = quantize_to_bytes<S>,
      .quantize_to_words = quantize_to_words<S>,
      .quantize = quantize<S>,
      .quantize_nibbles = quantize_nibbles<S>,
      .rms_norm = rms_norm<S>,
      .layer_norm = layer_norm<S>,
      .add_strips = {add_strips<S, float>, add_strips<S, std::uint8_t>},
      .gate = {gate<S, /*kIsGelu=*/false>, gate<S, /*kIsGelu=*/true>, clamped_gate<S>, squared_relu<S>,
               plain_gelu<S>, plain_erf_gelu<S>},
      .sigmoid_gate = sigmoid_gate<S>,
      .soft_cap = soft_cap<S>,
      .convolve = convolve<S>,
      .delta_gates = recurrence_gates<S, /*kIsDelta=*/true>,
      .mamba_gates = recurrence_gates<S, /*kIsDelta=*/false>,
      .delta_rule = recur<S, /*kIsDelta=*/true>,
      .mamba_rule = recur<S, /*kIsDelta=*/false>,
      .to_half = to_half<S>,
  };
}

template <class S>
constexpr Kernels kernel_table() {
  return kernel_table_for<S>(QuantisedBlocks());
}

}  // namespace
}  // namespace octavo::cpu
