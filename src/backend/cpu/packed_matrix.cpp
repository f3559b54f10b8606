#include "backend/cpu/packed_matrix.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/half.h"

namespace octavo::cpu {
namespace {

using formats::ElementType;

constexpr std::array<std::size_t, kFormats> kBlockBytes{sizeof(FloatBlock<float>),
                                                        sizeof(FloatBlock<std::uint16_t>),
                                                        sizeof(FloatBlock<std::uint16_t>),
                                                        sizeof(Q8Block),
                                                        sizeof(Q4Block),
                                                        sizeof(Q6Block)};

template <class T>
T read_unaligned(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

// Four columns of one row.
std::uint32_t word_at(const void* bytes, int step) {
  return read_unaligned<std::uint32_t>(static_cast<const std::byte*>(bytes) + 4 * step);
}

void set_word(Step& step, int row, std::uint32_t word) { std::memcpy(step[row], &word, 4); }

void put_q8(Q8Block& block, int row, std::uint16_t scale, const void* values) {
  block.scales[row] = scale;
  for (int s = 0; s < 8; ++s) set_word(block.steps[s], row, word_at(values, s) ^ 0x80808080U);
}

void put_q4(Q4Block& block, int row, std::uint16_t scale, const std::int8_t* values) {
  const auto nibbles = [&](int s) { return (word_at(values, s) ^ 0x08080808U) & 0x0f0f0f0fU; };
  block.scales[row] = scale;
  for (int s = 0; s < 4; ++s) set_word(block.steps[s], row, nibbles(s) | nibbles(s + 4) << 4U);
}

void copy_q8_0(const std::byte* source, std::span<Q8Block> blocks, int row) {
  for (Q8Block& block : blocks) {
    put_q8(block, row, read_unaligned<std::uint16_t>(source), source + 2);
    source += 34;
  }
}

void copy_q4_0(const std::byte* source, std::span<Q4Block> blocks, int row) {
  for (Q4Block& block : blocks) {
    block.scales[row] = read_unaligned<std::uint16_t>(source);
    for (int s = 0; s < 4; ++s) set_word(block.steps[s], row, word_at(source + 2, s));
    source += 18;
  }
}

// Q6_K has 256 weights in 210 bytes: 128 of lower nibbles, 64 of upper bit pairs, 16 factors and a scale.
void copy_q6_k(const std::byte* source, std::span<Q6Block> blocks, int row) {
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    const std::byte* group = source + b / 8 * 210;
    const std::size_t half = b % 8 / 4;
    const std::size_t run = b % 4;
    std::array<std::uint32_t, 8> sixes{};
    for (int s = 0; s < 8; ++s) {
      const std::uint32_t lower = word_at(group + half * 64 + run % 2 * 32, s) >> (run / 2 * 4);
      const std::uint32_t upper = word_at(group + 128 + half * 32, s) >> (run * 2);
      sixes[s] = (lower & 0x0f0f0f0fU) | (upper & 0x03030303U) << 4U;
    }
    Q6Block& block = blocks[b];
    block.scales[row] = read_unaligned<std::uint16_t>(group + 208);
    std::memcpy(block.half_scales[row], group + 192 + b % 8 * 2, 2);
    std::array<std::uint32_t, 2> low{};
    for (int s = 0; s < 8; ++s) low[s / 4] |= (sixes[s] & 0x03030303U) << (s % 4 * 2);
    for (int s = 0; s < 2; ++s) set_word(block.low[s], row, low[s]);
    for (int s = 0; s < 4; ++s) {
      set_word(block.high[s], row, (sixes[s] >> 2U & 0x0f0f0f0fU) | (sixes[s + 4] << 2U & 0xf0f0f0f0U));
    }
  }
}

template <class Element>
void copy_floats(const std::byte* source, int columns, std::byte* panel, int row) {
  for (int column = 0; column < columns; ++column) {
    std::memcpy(panel + (column * kPanelRows + row) * sizeof(Element), source + column * sizeof(Element),
                sizeof(Element));
  }
}

void quantise_row(const model::Matrix& matrix, const std::byte* source, Format format, std::byte* panel,
                  int row, const Kernels& kernels) {
  constexpr int kPiece = 256;  // whole blocks of every type
  std::array<float, kPiece> floats;
  std::array<ActivationBlock, kPiece / kBlockColumns> rounded;
  for (int column = 0; column < matrix.columns; column += kPiece) {
    const int count = std::min(kPiece, matrix.columns - column);
    formats::to_floats(matrix.type, source + formats::byte_size(matrix.type, column),
                       std::span(floats).first(count));
    std::fill(floats.begin() + count, floats.begin() + padded(count), 0.0F);
    if (format == Format::q8) kernels.quantize(floats.data(), padded(count), rounded.data(), 1);
    for (int b = 0; b < padded(count) / kBlockColumns; ++b) {
      const int block = column / kBlockColumns + b;
      std::int8_t* values = rounded[b].values;
      if (format == Format::q8) {
        put_q8(reinterpret_cast<Q8Block*>(panel)[block], row, base::float_to_half(rounded[b].scale), values);
      } else {
        const float scale = kernels.quantize_nibbles(&floats[b * kBlockColumns], values);
        put_q4(reinterpret_cast<Q4Block*>(panel)[block], row, base::float_to_half(scale), values);
      }
    }
  }
}

int nibble_at(const Step (&steps)[4], int row, int column) {
  return steps[column % 16 / 4][row][column % 4] >> (column / 16 * 4) & 15;
}

int level_at(const Q8Block& block, int row, int column) {
  return block.steps[column / 4][row][column % 4] - 128;
}

int level_at(const Q4Block& block, int row, int column) { return nibble_at(block.steps, row, column) - 8; }

int level_at(const Q6Block& block, int row, int column) {
  const int low = block.low[column / 16][row][column % 4] >> (column % 16 / 4 * 2) & 3;
  return (nibble_at(block.high, row, column) * 4 + low - 32) * block.half_scales[row][column / 16];
}

template <class Block>
std::span<Block> blocks_of(std::byte* panel, int count) {
  return {reinterpret_cast<Block*>(panel), static_cast<std::size_t>(count)};
}

template <class Block>
void read_levels(std::span<Block> blocks, int row, float* out) {
  for (const Block& block : blocks) {
    const float scale = base::half_to_float(block.scales[row]);
    for (int c = 0; c < kBlockColumns; ++c) *out++ = scale * static_cast<float>(level_at(block, row, c));
  }
}

void read_floats(ElementType type, const std::byte* panel, int row, int columns, float* out) {
  const std::size_t size = formats::byte_size(type, 1);
  for (int c = 0; c < columns; ++c)
    formats::to_floats(type, panel + (c * kPanelRows + row) * size, {out + c, 1});
}

}  // namespace

Format stored_format(ElementType type) {
  constexpr std::array kByType{Format::f32, Format::f16, Format::bf16, Format::q8, Format::q4, Format::q6};
  return kByType[static_cast<std::size_t>(type)];
}

std::size_t PackedMatrix::bytes_for(const model::Matrix& source, Format format) {
  const PackedMatrix matrix(source, format, nullptr);
  return matrix.panels_ * matrix.panel_stride_;
}

PackedMatrix::PackedMatrix(const model::Matrix& source, Format format, std::byte* zeroed_memory)
    : format_(format),
      panels_(padded(source.rows) / kPanelRows),
      block_count_(padded(source.columns) / kBlockColumns),
      panel_stride_(block_count_ * kBlockBytes[static_cast<std::size_t>(format)]),
      data_(zeroed_memory) {}

void PackedMatrix::interleave(PackedMatrix& first, PackedMatrix& second) {
  second.data_ = first.data_ + first.panel_stride_;
  first.panel_stride_ = second.panel_stride_ = first.panel_stride_ + second.panel_stride_;
}

void PackedMatrix::pack_panel(const model::Matrix& source, int panel, const Kernels& kernels) {
  std::byte* out = this->panel(panel);
  const int rows = std::min(kPanelRows, source.rows - panel * kPanelRows);
  for (int row = 0; row < rows; ++row) {
    const std::byte* in = source.row(panel * kPanelRows + row);
    if (format_ != stored_format(source.type)) {
      quantise_row(source, in, format_, out, row, kernels);
    } else if (format_ == Format::q8) {
      copy_q8_0(in, blocks_of<Q8Block>(out, block_count_), row);
    } else if (format_ == Format::q4) {
      copy_q4_0(in, blocks_of<Q4Block>(out, block_count_), row);
    } else if (format_ == Format::q6) {
      copy_q6_k(in, blocks_of<Q6Block>(out, block_count_), row);
    } else if (format_ == Format::f32) {
      copy_floats<float>(in, source.columns, out, row);
    } else {
      copy_floats<std::uint16_t>(in, source.columns, out, row);
    }
  }
}

void PackedMatrix::read_row(int row, float* out) const {
  std::byte* in = panel(row / kPanelRows);
  row %= kPanelRows;
  const int columns = block_count_ * kBlockColumns;
  switch (format_) {
    case Format::f32:
      return read_floats(ElementType::f32, in, row, columns, out);
    case Format::f16:
      return read_floats(ElementType::f16, in, row, columns, out);
    case Format::bf16:
      return read_floats(ElementType::bf16, in, row, columns, out);
    case Format::q8:
      return read_levels(blocks_of<Q8Block>(in, block_count_), row, out);
    case Format::q4:
      return read_levels(blocks_of<Q4Block>(in, block_count_), row, out);
    case Format::q6:
      return read_levels(blocks_of<Q6Block>(in, block_count_), row, out);
  }
}

}  // namespace octavo::cpu
