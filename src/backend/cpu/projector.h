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

  // `column` and `count` are multiples of kBlockColumns.
  void set(int row, int column, const float* values, int count) {
    if (floats_.stride() > 0) std::copy_n(values, count, floats_[row] + column);
    if (blocks_.stride() > 0) kernels_.quantize(values, count, blocks_[row] + column / kBlockColumns);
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

  // out = silu(gate(in)) * up(in)
  void swiglu(const Activations& in, int rows, const Linear& gate, const Linear& up, Activations& out);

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
