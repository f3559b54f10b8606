#pragma once

#include <cstring>

#include "backend/cpu/kernels/kernels.h"

namespace octavo::cpu {

// Copies a token's block into its row of a tile.
inline void put_in_tile(const ActivationBlock& block, int row, ActivationTile& tile) {
  std::memcpy(tile.values[row], block.values, kBlockColumns);
  tile.scales[row] = block.scale;
  tile.totals[row] = block.total;
  tile.half_totals[0][row] = block.scale * (static_cast<float>(block.half_offset) / -128);
  tile.half_totals[1][row] = block.scale * (static_cast<float>(block.byte_offset - block.half_offset) / -128);
}

}  // namespace octavo::cpu
