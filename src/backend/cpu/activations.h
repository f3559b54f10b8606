#pragma once

#include "backend/cpu/weights.h"

namespace octavo::cpu {

// The inputs of a matrix product, in whichever forms the model's weights and the processor need.
class Activations {
 public:
  Activations(int columns, InputForms forms, const Kernels& kernels);

  // Discards the contents. It allocates only for more rows than ever before.
  void resize(int rows, bool may_tile = true);

  int rows() const { return rows_; }
  InputForms forms() const { return {.floats = floats_.stride() > 0, .bytes = blocks_.stride() > 0}; }

  // A product's first row must be a multiple of this.
  int row_multiple() const { return is_tiled_ ? kAmxTokens : 1; }

  // Threads may set different rows, or different blocks, at once.
  void set_row(int row, const float* values);
  void set_blocks(int block, int first_row, int rows, const float* values);  // [rows, kBlockColumns]
  void copy_row(int row, const Activations& from, int from_row);             // set_row must have set it.

  void read_row(int row, float* out) const;
  void read_blocks(int row, int first, int end, float* out) const;

  // Writes [rows, kPanelRows], and may write further rows up to a multiple of row_multiple().
  void multiply(const PackedMatrix& weight, int panel, int first_row, int rows, Prefetching prefetching,
                float* out) const;

 private:
  void copy_to_tiles(int row);

  const Kernels& kernels_;
  int rows_ = 0;
  bool is_tiled_ = false;
  base::RowBuffer<float> floats_;
  base::RowBuffer<ActivationBlock> blocks_;
  base::RowBuffer<ActivationTile> tiles_;
};

}  // namespace octavo::cpu
