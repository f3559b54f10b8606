#pragma once

#include <deque>
#include <memory_resource>
#include <vector>

#include "backend/cpu/kernels/kernels.h"
#include "base/os/memory.h"
#include "model/adapter.h"

namespace octavo::cpu {

// A matrix with one short side, in the layout of Kernels::add_strips. Panels would be half padding.
class ThinMatrix {
 public:
  // `weights` are [rows, columns]. They are padded with zeros to [outputs, inputs].
  ThinMatrix(std::span<const float> weights, int columns, int outputs, int inputs, bool keeps_float32,
             std::pmr::memory_resource& memory);

  int outputs() const { return outputs_; }
  int inputs() const { return inputs_; }

  // Adds `count` outputs from `first` on. Both are multiples of kStripRows.
  void add_product(const Kernels& kernels, const float* in, int first, int count, float* out) const;

  // Adds to all the outputs what `count` inputs from `first` on contribute. `in` starts with those.
  void add_partial_product(const Kernels& kernels, const float* in, int first, int count, float* out) const;

 private:
  void add_strips(const Kernels& kernels, const float* in, int first_input, int inputs, int first_strip,
                  int strips, float* out) const;

  int outputs_, inputs_;
  std::pmr::vector<float> scales_;  // By strip.
  std::pmr::vector<float> floats_;  // One of these two is empty.
  std::pmr::vector<std::uint8_t> bytes_;
};

struct PackedLowRank {
  ThinMatrix down, up;
};

// A decoding step reads hundreds of small matrices. Together in huge pages, they cost few misses of the TLB.
struct LowRankArena {
  explicit LowRankArena(std::size_t bytes)
      : memory(bytes), resource(memory.data(), bytes), changes(&resource) {}

  base::LazyMemory memory;
  std::pmr::monotonic_buffer_resource resource;
  std::pmr::deque<PackedLowRank> changes;
};

}  // namespace octavo::cpu
