#pragma once

#include <span>
#include <vector>

#include "backend/batch.h"
#include "backend/openvino/placed_cache.h"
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
  explicit Slices(PlacedCache& cache) : cache_(cache) {}

  void assign(const backend::Batch& batch);
  int waiting(backend::Stage stage) const;  // The number of rows that no slice has taken yet.

  // Makes the stage's next rows the current slice. The KV of the slice before must be in the cache by now.
  void take(backend::Stage stage, int width);

  int size() const { return static_cast<int>(slice_.size()); }
  const BatchRow& operator[](int column) const { return rows_[slice_[column]]; }
  int batch_index(int column) const { return slice_[column]; }

  // How many of the pool's first places hold all that the slice reads.
  int places_read() const;

  // Writes [width, places * page_tokens + width]: 0 where a row sees a slot of the pool or a new row, and
  // kMasked elsewhere. A row of padding sees only itself.
  void write_mask(const model::Attention& attention, int places, int width, float* mask) const;

 private:
  void unmask(const BatchRow& row, const model::Attention& attention, float* past, float* fresh) const;
  float* slot_in(float* past, const BatchRow& row, int slot) const;

  PlacedCache& cache_;
  std::vector<BatchRow> rows_;
  std::vector<int> waiting_, slice_;  // Indices into rows_.
};

}  // namespace octavo::openvino
