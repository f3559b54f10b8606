#pragma once

#include <array>

#include "backend/cpu/activations.h"

namespace octavo::cpu {

// Adds each row's own adapter to the products of one input. A row's result depends on no other row.
class AdapterProducts {
 public:
  static constexpr int kMaxLinears = 4;

  AdapterProducts(const Kernels& kernels, base::ThreadPool& pool, const Weights& weights);

  // The adapter of each row of the inputs from now on, or backend::kNoAdapter.
  std::vector<int>& row_adapters() { return row_adapters_; }

  // Multiplies the rows by the first matrix of each pair. Call it before the linears' own products.
  void reduce(const Activations& in, std::span<const Linear* const> linears);

  // Adds the products with the second matrices to a panel's [rows, kPanelRows].
  void add(const Linear& linear, int panel, int first_row, int rows, float* out) const;

 private:
  // The first product is summed in two halves of its inputs, so that one row can keep two threads busy.
  static constexpr int kHalves = 2;

  float* reduced(int row, int linear, int half) const {
    return reduced_[(row * kMaxLinears + linear) * kHalves + half];
  }
  const PackedLowRank* change_for(const Linear& linear, int row) const;

  const Kernels& kernels_;
  base::ThreadPool& pool_;
  std::vector<int> row_adapters_;
  std::array<const Linear*, kMaxLinears> linears_{};
  base::RowBuffer<float> reduced_;  // [rows * kMaxLinears * kHalves, the largest rank]
  base::RowBuffer<float> inputs_;   // By thread.
};

}  // namespace octavo::cpu
