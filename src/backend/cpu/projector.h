#pragma once

#include "backend/cpu/adapter_products.h"

namespace octavo::cpu {

void clamp_to(model::Range range, const float* in, int count, float* out);

// Multiplies activations by weights, and divides the weights' panels among the threads.
class Projector {
 public:
  struct Target {
    const Linear* linear;
    float* out;  // [rows, stride]
    std::size_t stride;
    int columns;
    float cap = 0;  // As ModelSpec::logit_cap.
  };

  // A slab is the rows that go through all the panels together. More would not fit in the processor's cache.
  static constexpr int kSlabRows = 256;

  struct MlpWeights {
    MlpWeights() = default;
    MlpWeights(const Weights& weights, const model::Mlp& mlp, int layer, int expert = 0);

    const Linear *gate = nullptr, *up = nullptr, *down = nullptr;  // An MLP may lack the first.
    model::Activation activation{};
  };

  struct Member {
    int row;  // Of the output.
    float share;
  };

  // At most a slab of neighbouring rows of `in`, which pass through one MLP. `gated` has room for the same
  // rows.
  struct RowGroup {
    const Activations* in;
    Activations* gated;
    int first_row;
    std::span<const Member> members;
    MlpWeights weights;
    int first_task;  // accumulate_mlps sets it.
  };

  Projector(const Kernels& kernels, base::ThreadPool& pool, AdapterProducts* adapters = nullptr);

  void use_prefetching(Prefetching prefetching) { prefetching_ = prefetching; }

  // Computes several products of one input in one parallel loop.
  void assign(const Activations& in, std::span<const Target> targets);

  // out += linear(in)
  void accumulate(const Activations& in, const Linear& linear, const base::RowBuffer<float>& out);

  // out = activation(gate(in)) * up(in)
  void gated(const Activations& in, const MlpWeights& mlp, Activations& out);

  // Adds each member's share of its MLP's result to its row of `out`, in the order of the groups.
  void accumulate_mlps(std::span<RowGroup> groups, const base::RowBuffer<float>& out);

 private:
  // One panel's outputs for a slab of rows.
  struct Task {
    int panel, first_row, rows;
    float* scratch;  // It has room for two results.
  };

  template <class Body>
  void for_each_task(const Activations& in, int panels, const Body& body);

  void start_adapters(const Activations& in, std::span<const Linear* const> linears) const;

  // Writes [task.rows, kPanelRows].
  void multiply(const Activations& in, const Linear& linear, const Task& task, float* out) const;

  void gate_panel(const Activations& in, const MlpWeights& mlp, const Task& task, Activations& out) const;

  const Kernels& kernels_;
  base::ThreadPool& pool_;
  AdapterProducts* adapters_;
  Prefetching prefetching_;
  base::RowBuffer<float> scratch_;  // By thread.
};

}  // namespace octavo::cpu
