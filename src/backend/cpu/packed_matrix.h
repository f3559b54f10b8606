#pragma once

#include <cstddef>
#include <span>

#include "backend/cpu/kernels/kernels.h"
#include "model/weights.h"

namespace octavo::cpu {

inline constexpr int kCacheLineFloats = 16;

// Added to a buffer's stride, it keeps rows whose width is a power of two in different cache sets.
inline constexpr int kStaggerFloats = kCacheLineFloats;

// Rows and columns are padded with zeros to a multiple of 32.
constexpr int padded(int count) { return (count + kBlockColumns - 1) / kBlockColumns * kBlockColumns; }

constexpr bool is_quantised(Format format) { return format >= Format::q8; }

// The format that holds a file's type without loss.
Format stored_format(formats::ElementType type);

// A matrix in the kernels' layout, in memory that someone else owns.
class PackedMatrix {
 public:
  // `format` is the source's stored format, q8 or q4.
  static std::size_t bytes_for(const model::Matrix& source, Format format);

  PackedMatrix() = default;
  PackedMatrix(const model::Matrix& source, Format format, std::byte* zeroed_memory);

  // Makes the panels of two matrices alternate in memory. They must be adjacent, and have equally many rows.
  static void interleave(PackedMatrix& first, PackedMatrix& second);

  // Threads may pack different panels at once.
  void pack_panel(const model::Matrix& source, int panel, const Kernels& kernels);

  // Writes padded(columns) floats.
  void read_row(int row, float* out) const;

  Format format() const { return format_; }
  int panels() const { return panels_; }
  int block_count() const { return block_count_; }
  std::byte* panel(int index) const { return data_ + index * panel_stride_; }

 private:
  Format format_ = Format::f32;
  int panels_ = 0;
  int block_count_ = 0;
  std::size_t panel_stride_ = 0;
  std::byte* data_ = nullptr;
};

}  // namespace octavo::cpu
