#include "backend/cpu/activations.h"

#include <algorithm>
#include <array>

#include "backend/cpu/activation_tile.h"

namespace octavo::cpu {
namespace {

constexpr int kMinTiledRows = 13;  // Fewer rows are faster without the matrix unit (AMX).

int tiles_for(int rows) { return (rows + kAmxTokens - 1) / kAmxTokens; }

}  // namespace

// Each row of tiles ends in a spare one, which stays zero. It also keeps the rows in different cache sets.
Activations::Activations(int columns, InputForms forms, const Kernels& kernels)
    : kernels_(kernels),
      floats_(forms.floats ? padded(columns) : 0),
      blocks_(forms.bytes ? padded(columns) / kBlockColumns : 0),
      tiles_(forms.bytes && kernels.amx != nullptr ? blocks_.stride() + 1 : 0) {}

void Activations::resize(int rows, bool may_tile) {
  rows_ = rows;
  is_tiled_ = may_tile && tiles_.stride() > 0 && rows >= kMinTiledRows;
  floats_.reserve(rows);
  blocks_.reserve(rows);
  tiles_.reserve(tiles_for(rows));
}

void Activations::copy_to_tiles(int row) {
  for (std::size_t block = 0; is_tiled_ && block < blocks_.stride(); ++block)
    put_in_tile(blocks_[row][block], row % kAmxTokens, tiles_[row / kAmxTokens][block]);
}

void Activations::set_row(int row, const float* values) {
  std::copy_n(values, floats_.stride(), floats_[row]);
  kernels_.quantize(values, static_cast<int>(blocks_.stride()) * kBlockColumns, blocks_[row], 1);
  copy_to_tiles(row);
}

void Activations::set_blocks(int block, int first_row, int rows, const float* values) {
  for (int r = 0; r < rows && floats_.stride() > 0; ++r)
    std::copy_n(values + r * kBlockColumns, kBlockColumns, floats_[first_row + r] + block * kBlockColumns);
  const int stride = static_cast<int>(blocks_.stride());
  if (stride == 0) return;
  if (!is_tiled_) return kernels_.quantize(values, rows * kBlockColumns, blocks_[first_row] + block, stride);
  for (int first = 0; first < rows; first += kAmxTokens) {
    std::array<ActivationBlock, kAmxTokens> made;
    const int count = std::min(kAmxTokens, rows - first);
    kernels_.quantize(values + first * kBlockColumns, count * kBlockColumns, made.data(), 1);
    for (int r = 0; r < count; ++r) put_in_tile(made[r], r, tiles_[(first_row + first) / kAmxTokens][block]);
  }
}

void Activations::copy_row(int row, const Activations& from, int from_row) {
  std::copy_n(from.floats_[from_row], floats_.stride(), floats_[row]);
  std::copy_n(from.blocks_[from_row], blocks_.stride(), blocks_[row]);
  copy_to_tiles(row);
}

void Activations::read_row(int row, float* out) const {
  read_blocks(row, 0, static_cast<int>(std::max(floats_.stride() / kBlockColumns, blocks_.stride())), out);
}

void Activations::read_blocks(int row, int first, int end, float* out) const {
  if (blocks_.stride() == 0) {
    std::copy(floats_[row] + first * kBlockColumns, floats_[row] + end * kBlockColumns, out);
    return;
  }
  for (int block = first; block < end; ++block) {
    const ActivationTile* tile = is_tiled_ ? &tiles_[row / kAmxTokens][block] : nullptr;
    const std::int8_t* values = is_tiled_ ? tile->values[row % kAmxTokens] : blocks_[row][block].values;
    const float scale = is_tiled_ ? tile->scales[row % kAmxTokens] : blocks_[row][block].scale;
    std::array<std::int8_t, kBlockColumns> levels;  // A copy cannot alias `out`, so the loop is vectorised.
    std::copy_n(values, kBlockColumns, levels.begin());
    for (int i = 0; i < kBlockColumns; ++i) out[i] = scale * static_cast<float>(levels[i]);
    out += kBlockColumns;
  }
}

void Activations::multiply(const PackedMatrix& weight, int panel, int first_row, int rows,
                           Prefetching prefetching, float* out) const {
  const int format = static_cast<int>(weight.format());
  if (is_tiled_ && is_quantised(weight.format())) {
    kernels_.amx->multiply[format]({weight.panel(panel), weight.block_count(), tiles_for(rows),
                                    tiles_[first_row / kAmxTokens], tiles_.stride(), out});
  } else {
    kernels_.multiply[format]({weight.panel(panel), weight.block_count(), rows, blocks_[first_row],
                               floats_[first_row], out, prefetching});
  }
}

}  // namespace octavo::cpu
