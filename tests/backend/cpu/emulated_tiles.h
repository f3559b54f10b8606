#pragma once

// AMX in plain code, for tile_unit.h. It aborts where the processor would trap.

#include <array>
#include <cstdlib>
#include <cstring>

namespace octavo::cpu {

struct EmulatedTile {
  std::ptrdiff_t rows = 0, row_bytes = 0;
  std::int8_t bytes[16][64] = {};
};

inline thread_local std::array<EmulatedTile, 8> emulated_tiles;

inline EmulatedTile& shaped_tile(int number) {
  EmulatedTile& tile = emulated_tiles.at(number);
  if (tile.rows < 1 || tile.rows > 16 || tile.row_bytes < 1 || tile.row_bytes > 64) std::abort();
  return tile;
}

inline void shape_tiles(const TileShapes& shapes) {
  for (int i = 0; i < 8; ++i) emulated_tiles[i] = {shapes.rows[i], shapes.row_bytes[i]};
}

inline void release_tiles() { emulated_tiles = {}; }

template <int kRegister>
[[gnu::noinline]] void load_tile(const void* from, std::ptrdiff_t stride) {
  EmulatedTile& tile = shaped_tile(kRegister);
  for (int r = 0; r < tile.rows; ++r)
    std::memcpy(tile.bytes[r], static_cast<const char*>(from) + r * stride, tile.row_bytes);
}

template <int kRegister, class Row>
[[gnu::noinline]] void store_tile(Row* to) {
  const EmulatedTile& tile = shaped_tile(kRegister);
  for (int r = 0; r < tile.rows; ++r) std::memcpy(to + r, tile.bytes[r], tile.row_bytes);
}

template <int kRegister>
[[gnu::noinline]] void clear_tile() {
  std::memset(shaped_tile(kRegister).bytes, 0, sizeof(EmulatedTile::bytes));
}

template <int kOut, int kLeft, int kRight, Bytes kLefts = Bytes::with_sign, Bytes kRights = Bytes::with_sign>
[[gnu::noinline]] void add_tile_product() {
  const auto number = [](int byte, Bytes kind) { return kind == Bytes::with_sign ? byte : byte & 255; };
  EmulatedTile& out = shaped_tile(kOut);
  const EmulatedTile& left = shaped_tile(kLeft);
  const EmulatedTile& right = shaped_tile(kRight);
  if (out.rows != left.rows || out.row_bytes != right.row_bytes || left.row_bytes != 4 * right.rows)
    std::abort();
  for (int r = 0; r < out.rows; ++r) {
    std::int32_t sums[16] = {};
    std::memcpy(sums, out.bytes[r], out.row_bytes);
    for (int k = 0; k < left.row_bytes; ++k) {
      for (int c = 0; c < 16; ++c)
        sums[c] += number(left.bytes[r][k], kLefts) * number(right.bytes[k / 4][4 * c + k % 4], kRights);
    }
    std::memcpy(out.bytes[r], sums, out.row_bytes);
  }
}

}  // namespace octavo::cpu
