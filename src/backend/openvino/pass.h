#pragma once

#include <span>
#include <vector>

#include "backend/batch.h"
#include "backend/openvino/placed_cache.h"
#include "model/spec.h"

namespace octavo::openvino {

// Added to a score, it makes the weight exactly zero, and it cannot overflow float16.
inline constexpr float kMasked = -30000;

struct BatchRow {
  const backend::Segment* segment;
  const backend::Row* row;
  int index;                // in its segment
  int ancestors;            // in its segment
  int logits_row;           // where its outputs go in the batch
  std::size_t feature_row;  // likewise, in vectors
  int column = -1;          // in the present pass, if it is a part of that
};

// Cuts a batch into passes: as many rows, of any sequences, as one run of a graph takes.
class Passes {
 public:
  Passes(const model::ModelSpec& spec, PlacedCache& cache) : spec_(spec), cache_(cache) {}

  void assign(const backend::Batch& batch);
  int waiting(backend::Stage stage) const;  // rows that no pass has taken yet

  // Makes a pass of the stage's next rows. The pass before it must be in the cache by now.
  void advance(backend::Stage stage, int width);

  int size() const { return static_cast<int>(pass_.size()); }
  const BatchRow& operator[](int column) const { return rows_[pass_[column]]; }
  int batch_index(int column) const { return pass_[column]; }

  // How many of the pool's first places hold all that the pass reads.
  int places_read() const;

  // [width, places * page_tokens + width]: 0 where a row sees a slot of the pool or a new row, else kMasked.
  // Padding sees only itself. A window of 0 is none.
  void write_mask(int window, int places, int width, float* mask) const;

 private:
  void unmask(const BatchRow& row, int window, float* past, float* fresh) const;
  float* slot_in(float* past, const BatchRow& row, int slot) const;

  const model::ModelSpec& spec_;
  PlacedCache& cache_;
  std::vector<BatchRow> rows_;
  std::vector<int> waiting_;  // like the next, indices of rows_
  std::vector<int> pass_;
};

}  // namespace octavo::openvino
