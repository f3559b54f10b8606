#include "backend/cpu/packed_matrix.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "backend/cpu/packed_blocks.h"

namespace octavo::cpu {
namespace {

using formats::ElementType;
constexpr int kPieceRuns = 8;  // This many runs are a whole number of blocks in every type.

// Calls `visit` with `panel` as a pointer to the blocks of a quantised format.
template <class Visit, class Block, class... Later>
auto with_blocks(int index, std::byte* panel, const Visit& visit, BlockList<Block, Later...> /*candidates*/) {
  if constexpr (sizeof...(Later) > 0) {
    if (index > 0) return with_blocks(index - 1, panel, visit, BlockList<Later...>());
  }
  return visit(reinterpret_cast<Block*>(panel));
}

template <class Visit>
auto with_blocks(Format format, std::byte* panel, const Visit& visit) {
  return with_blocks(static_cast<int>(format) - static_cast<int>(Format::q8), panel, visit,
                     QuantisedBlocks());
}

std::size_t run_bytes(Format format) {
  if (!is_quantised(format))
    return format == Format::f32 ? sizeof(FloatBlock<float>) : sizeof(FloatBlock<std::uint16_t>);
  return with_blocks(format, nullptr, []<class Block>(Block*) { return sizeof(Block) / Block::kRuns; });
}

template <class Element>
void copy_floats(const std::byte* source, int columns, std::byte* panel, int row) {
  for (int column = 0; column < columns; ++column) {
    std::memcpy(panel + (column * kPanelRows + row) * sizeof(Element), source + column * sizeof(Element),
                sizeof(Element));
  }
}

// `format` is q8 or q4, and `columns` may end within the last run.
void quantise(ElementType type, const std::byte* source, int columns, Format format, const Kernels& kernels,
              std::span<formats::Run> runs) {
  std::array<float, kPieceRuns * kBlockColumns> floats;
  std::array<ActivationBlock, kPieceRuns> rounded;
  formats::to_floats(type, source, std::span(floats).first(columns));
  std::fill(floats.begin() + columns, floats.begin() + padded(columns), 0.0F);
  if (format == Format::q8) kernels.quantize(floats.data(), padded(columns), rounded.data(), 1);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (format == Format::q4)
      rounded[i].scale = kernels.quantize_nibbles(&floats[i * kBlockColumns], rounded[i].values);
    runs[i] = {std::to_array(rounded[i].values), base::float_to_half(rounded[i].scale)};
  }
}

template <class Block>
void pack_row(const model::Matrix& matrix, const std::byte* source, Format format, const Kernels& kernels,
              Block* panel, int row) {
  std::array<formats::Run, kPieceRuns> buffer;
  for (int first = 0; first * kBlockColumns < matrix.columns; first += kPieceRuns) {
    const int columns = std::min(kPieceRuns * kBlockColumns, matrix.columns - first * kBlockColumns);
    const std::span<formats::Run> runs = std::span(buffer).first(padded(columns) / kBlockColumns);
    if (format == stored_format(matrix.type)) {
      formats::to_runs(matrix.type, source, runs);
    } else {
      quantise(matrix.type, source, columns, format, kernels, runs);
    }
    source += formats::byte_size(matrix.type, columns);
    for (int i = 0; i < std::ssize(runs); ++i)
      blocks::put(panel[(first + i) / Block::kRuns], {row, i % Block::kRuns}, runs[i]);
  }
}

void read_floats(ElementType type, const std::byte* panel, int row, int columns, float* out) {
  const std::size_t size = formats::byte_size(type, 1);
  for (int c = 0; c < columns; ++c)
    formats::to_floats(type, panel + (c * kPanelRows + row) * size, {out + c, 1});
}

}  // namespace

Format stored_format(ElementType type) {
  using enum Format;
  // In the order of ElementType.
  constexpr std::array<Format, formats::kElementTypes> kByType{
      f32,    f16,    bf16,  q8,  q4,  q6,      q4_1,   q5,    q5_1,    q2k,   q3k, q4k, q5k,
      iq4_nl, iq4_xs, mxfp4, iq1, iq1, iq2_xxs, iq2_xs, iq2_s, iq3_xxs, iq3_s, u4,  u8};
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
      panel_stride_(block_count_ * run_bytes(format)),
      data_(zeroed_memory) {}

void PackedMatrix::interleave(PackedMatrix& first, PackedMatrix& second) {
  second.data_ = first.data_ + first.panel_stride_;
  first.panel_stride_ = second.panel_stride_ = first.panel_stride_ + second.panel_stride_;
}

void PackedMatrix::pack_panel(const model::Matrix& source, int panel, const Kernels& kernels) {
  std::byte* out = this->panel(panel);
  const int rows = std::min(kPanelRows, source.rows - panel * kPanelRows);
  std::vector<std::byte> made;
  for (int row = 0; row < rows; ++row) {
    const std::byte* in = source.read_row(panel * kPanelRows + row, made);
    if (is_quantised(format_)) {
      with_blocks(format_, out, [&](auto* blocks) { pack_row(source, in, format_, kernels, blocks, row); });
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
    default:
      with_blocks(format_, in, [&]<class Block>(const Block* panel) {
        for (int run = 0; run < block_count_; ++run)
          blocks::get(panel[run / Block::kRuns], {row, run % Block::kRuns}).decode(out + run * kBlockColumns);
      });
  }
}

}  // namespace octavo::cpu
