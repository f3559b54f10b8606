#include "backend/cpu/adapter_products.h"

namespace octavo::cpu {

AdapterProducts::AdapterProducts(const Kernels& kernels, base::ThreadPool& pool, const Weights& weights)
    : kernels_(kernels),
      pool_(pool),
      reduced_(weights.largest_adapter().rank),
      inputs_(weights.largest_adapter().columns) {
  inputs_.reserve(pool.size());
}

const PackedLowRank* AdapterProducts::change_for(const Linear& linear, int row) const {
  if (linear.adapters.empty() || row_adapters_[row] == backend::kNoAdapter) return nullptr;
  return linear.adapters[row_adapters_[row]].get();
}

void AdapterProducts::reduce(const Activations& in, std::span<const Linear* const> linears) {
  if (reduced_.stride() == 0 ||
      std::ranges::count(row_adapters_, backend::kNoAdapter) == std::ssize(row_adapters_))
    return;
  std::fill(std::ranges::copy(linears, linears_.begin()).out, linears_.end(), nullptr);
  reduced_.reserve(in.rows() * kMaxLinears * kHalves);
  const int count = static_cast<int>(linears.size());
  pool_.run(in.rows() * kHalves * count, [&](int task, int thread) {
    const int row = task / count / kHalves, half = task / count % kHalves, index = task % count;
    const PackedLowRank* change = change_for(*linears[index], row);
    if (change == nullptr) return;
    const int blocks = change->down.inputs() / kBlockColumns;
    const int first = blocks * half / kHalves, end = blocks * (half + 1) / kHalves;
    in.read_blocks(row, first, end, inputs_[thread]);
    float* out = reduced(row, index, half);
    std::fill_n(out, change->down.outputs(), 0.0F);
    change->down.add_partial_product(kernels_, inputs_[thread], first * kBlockColumns,
                                     (end - first) * kBlockColumns, out);
  });
  for (int row = 0; row < in.rows(); ++row) {
    for (int index = 0; index < count; ++index) {
      float* sum = reduced(row, index, 0);
      std::transform(sum, sum + reduced_.stride(), reduced(row, index, 1), sum, std::plus());
    }
  }
}

void AdapterProducts::add(const Linear& linear, int panel, int first_row, int rows, float* out) const {
  const int index = static_cast<int>(std::ranges::find(linears_, &linear) - linears_.begin());
  for (int row = first_row; row < first_row + rows; ++row, out += kPanelRows) {
    if (const PackedLowRank* change = change_for(linear, row))
      change->up.add_product(kernels_, reduced(row, index, 0), panel * kPanelRows, kPanelRows, out);
  }
}

}  // namespace octavo::cpu
