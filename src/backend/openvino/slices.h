#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "backend/batch.h"
#include "backend/openvino/kv_cache.h"
#include "model/spec.h"

namespace octavo::openvino {

// Added to a score, this makes the attention weight exactly zero, and it cannot overflow float16.
inline constexpr float kMasked = -30000;

struct BatchRow {
  const backend::Segment* segment;
  const backend::Row* row;
  int index;                // Within its segment.
  int ancestors;            // Within its segment.
  int logits_row;           // Its row in the batch's logits.
  std::size_t feature_row;  // Its first vector in the batch's features.
  int column = -1;          // Its index in the current slice, or -1 if it is not in it.
};

// Cuts a batch into slices. A slice has as many rows, of any sequences, as one run of a static graph takes.
class Slices {
 public:
  // `cache` is the one that the model reads. Both must outlive it.
  Slices(const model::ModelSpec& spec, KvCache& cache) : spec_(spec), cache_(cache) {}

  void assign(const backend::Batch& batch);
  int waiting(backend::Stage stage) const;  // The number of rows that no slice has taken yet.

  // Makes the stage's next rows the current slice. The KV of the slice before must be in the cache by now.
  void take(backend::Stage stage, int width);

  int size() const { return static_cast<int>(slice_.size()); }
  const BatchRow& operator[](int column) const { return rows_[slice_[column]]; }
  int batch_index(int column) const { return slice_[column]; }

  // How many of the first places of a group's pool hold all that the slice reads.
  int places_read(KvGroup group) const;

  // Writes a layer's [width, places * page_tokens + width]: 0 where a row sees a slot of the pool or a new
  // row, and `masked` elsewhere. A row of padding sees only itself. An element is a float, or the bits of a
  // float16.
  template <class Element>
  void write_mask(int layer, int places, int width, Element masked, Element* mask) const {
    const std::size_t slots = static_cast<std::size_t>(places) * cache_.page_tokens();
    for (int column = 0; column < width; ++column, mask += slots + width) {
      std::fill_n(mask, slots + width, masked);
      if (column >= size()) {
        mask[slots + column] = 0;
        continue;
      }
      for (const auto [first, count] : seen_by((*this)[column], layer, slots))
        std::fill_n(mask + first, count, Element{0});
    }
  }

 private:
  struct Columns {
    std::size_t first;
    int count;
  };

  // The columns of a row's mask that are 0. The result lasts until the next call.
  std::span<const Columns> seen_by(const BatchRow& row, int layer, std::size_t pool_slots) const;

  const model::ModelSpec& spec_;
  KvCache& cache_;
  mutable std::vector<Columns> seen_;
  std::vector<BatchRow> rows_;
  std::vector<int> waiting_, slice_;  // Indices into rows_.
};

}  // namespace octavo::openvino
