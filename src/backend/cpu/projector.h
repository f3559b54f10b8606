#pragma once

#include "backend/cpu/activations.h"

namespace octavo::cpu {

// Multiplies activations by weights, and divides the weights' panels among the threads.
class Projector {
 public:
  struct Target {
    const Linear* linear;
    float* out;  // [rows, stride]
    std::size_t stride;
    int columns;
  };

  Projector(const Kernels& kernels, base::ThreadPool& pool);

  // Computes several products of one input in one parallel loop.
  void assign(const Activations& in, std::span<const Target> targets);

  // out += linear(in)
  void accumulate(const Activations& in, const Linear& linear, const base::RowBuffer<float>& out);

  // out = activation(gate(in)) * up(in)
  void gated(const Activations& in, const Linear& gate, const Linear& up, model::Activation activation,
             Activations& out);

 private:
  // One panel's outputs for a slab of rows.
  struct Task {
    int panel, first_row, rows;
    float* scratch;  // It has room for two results.
  };

  template <class Body>
  void for_each_task(const Activations& in, int panels, const Body& body);

  // Writes [task.rows, kPanelRows].
  static void multiply(const Activations& in, const Linear& linear, const Task& task, float* out);

  const Kernels& kernels_;
  base::ThreadPool& pool_;
  base::RowBuffer<float> scratch_;  // By thread.
};

}  // namespace octavo::cpu
