#pragma once

// AMX instructions as inline assembly. GCC 12's intrinsics cannot take a register number from a template
// argument, and do not tell the compiler what memory they read.

#include <cstddef>
#include <cstdint>

#include "base/vector.h"

namespace octavo::cpu {

// The operand of ldtilecfg.
struct alignas(64) TileShapes {
  std::uint8_t palette = 1, reserved[15] = {};
  std::uint16_t row_bytes[16];
  std::uint8_t rows[16];
};

enum class Bytes { with_sign, without_sign };

}  // namespace octavo::cpu

// Tests define this as a header that emulates the instructions, to run the kernel on a machine without AMX.
#ifdef OCTAVO_EMULATED_TILES
#include OCTAVO_EMULATED_TILES
#else
namespace octavo::cpu {
namespace {

OCTAVO_INLINE void shape_tiles(const TileShapes& shapes) { asm volatile("ldtilecfg %0" : : "m"(shapes)); }
OCTAVO_INLINE void release_tiles() { asm volatile("tilerelease"); }

template <int kRegister>
OCTAVO_INLINE void load_tile(const void* from, std::ptrdiff_t stride) {
  asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kRegister) : "memory");
}

template <int kRegister, class Row>
OCTAVO_INLINE void store_tile(Row* to) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(sizeof(Row)), "i"(kRegister) : "memory");
}

template <int kRegister>
OCTAVO_INLINE void clear_tile() {
  asm volatile("tilezero %%tmm%c0" : : "i"(kRegister));
}

// Adds the matrix product of two tiles of bytes to the 32-bit sums in tile kOut.
template <int kOut, int kLeft, int kRight, Bytes kLefts = Bytes::with_sign, Bytes kRights = Bytes::with_sign>
OCTAVO_INLINE void add_tile_product() {
#define OCTAVO_TILE_PRODUCT(name) \
  asm volatile(name " %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kOut), "i"(kLeft), "i"(kRight))
  if constexpr (kLefts == Bytes::with_sign && kRights == Bytes::with_sign) {
    OCTAVO_TILE_PRODUCT("tdpbssd");
  } else if constexpr (kLefts == Bytes::with_sign) {
    OCTAVO_TILE_PRODUCT("tdpbsud");
  } else if constexpr (kRights == Bytes::with_sign) {
    OCTAVO_TILE_PRODUCT("tdpbusd");
  } else {
    OCTAVO_TILE_PRODUCT("tdpbuud");
  }
#undef OCTAVO_TILE_PRODUCT
}

}  // namespace
}  // namespace octavo::cpu
#endif
