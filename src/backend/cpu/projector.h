#pragma once

#include <algorithm>

#include "backend/cpu/weights.h"

namespace octavo::cpu {

// The inputs of a matrix product, in whichever forms the model's weights need.
class Activations {
 public:
  Activations(int columns, const Weights& weights, const Kernels& kernels)
      : kernels_(kernels),
        floats_(weights.any_float ? padded(columns) : 0),
        blocks_(weights.any_quantised ? padded(columns) / kBlockColumns : 0) {}

  void reserve(int rows) {
    floats_.reserve(rows);
    blocks_.reserve(rows);
  }

  void set_row(int row, const float* values) {
    std::copy_n(values, floats_.stride(), floats_[row]);
    kernels_.quantize(values, static_cast<int>(blocks_.stride()) * kBlockColumns, blocks_[row], 1);
  }

  // One block of each of some rows, from [rows, kBlockColumns].
  void set_blocks(int block, int first_row, int rows, const float* values) {
    for (int r = 0; r < rows && floats_.stride() > 0; ++r) {
      std::copy_n(values + r * kBlockColumns, kBlockColumns, floats_[first_row + r] + block * kBlockColumns);
    }
    const int stride = static_cast<int>(blocks_.stride());
    if (stride > 0) kernels_.quantize(values, rows * kBlockColumns, blocks_[first_row] + block, stride);
  }

  void copy_row(int row, const Activations& from, int from_row) {
    std::copy_n(from.floats_[from_row], floats_.stride(), floats_[row]);
    std::copy_n(from.blocks_[from_row], blocks_.stride(), blocks_[row]);
  }

  const float* floats(int row) const { return floats_[row]; }
  const ActivationBlock* blocks(int row) const { return blocks_[row]; }

 private:
  const Kernels& kernels_;
  base::RowBuffer<float> floats_;
  base::RowBuffer<ActivationBlock> blocks_;
};

// Multiplies activations by weights, sharing the weights' panels out among the threads.
class Projector {
 public:
  struct Target {
    const Linear* linear;
    float* out;  // [rows, stride]
    std::size_t stride;
    int columns;
  };

  Projector(const Kernels& kernels, base::ThreadPool& pool);

  // Several products of one input, in one pass.
  void assign(const Activations& in, int rows, std::span<const Target> targets);

  // out += linear(in)
  void accumulate(const Activations& in, int rows, const Linear& linear, const base::RowBuffer<float>& out);

  // out = activation(gate(in)) * up(in)
  void gated(const Activations& in, int rows, const Mlp& mlp, model::Activation activation, Activations& out);

 private:
  // One panel's outputs for a slab of rows.
  struct Task {
    int panel, first_row, rows;
    float* scratch;  // room for two results
  };

  template <class Body>
  void for_each_task(int panels, int rows, const Body& body);

  // Writes [task.rows, kPanelRows].
  void multiply(const Activations& in, const Linear& linear, const Task& task, float* out) const;

  const Kernels& kernels_;
  base::ThreadPool& pool_;
  base::RowBuffer<float> scratch_;  // by thread
};

}  // namespace octavo::cpu
