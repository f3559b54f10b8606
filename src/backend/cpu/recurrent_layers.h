#pragma once

#include <limits>

#include "backend/batch.h"
#include "backend/cpu/recurrent_head.h"
#include "base/os/memory.h"
#include "base/thread_pool.h"

namespace octavo::cpu {

// The states of a model's recurrent layers, and the part of such a layer between its projections. A state is
// [layer, head], in float32. Its arguments must outlive it.
class RecurrentLayers {
 public:
  RecurrentLayers(const model::ModelSpec& spec, const Vectors& weights, const Kernels& kernels,
                  base::ThreadPool& pool);

  int layer_count() const { return layer_count_; }
  std::size_t state_bytes() const { return state_floats_ * sizeof(float); }
  void reserve_states(int count) { states_.reserve_addresses(count); }
  // A state needs this before it is first written.
  void commit(backend::StateId id) {
    if (id != cache::kNoState) states_.commit(id + 1);
  }
  void trim(const std::vector<bool>& kept_states) {
    states_.discard(kept_states);
    for (base::RowBuffer<float>* buffer : {&projections_, &outputs_, &kept_, &trial_states_})
      buffer->discard();
  }
  std::span<std::byte> state(backend::StateId id) const {
    return std::as_writable_bytes(std::span(states_[id], state_floats_));
  }

  // Call it once for each batch, which must last until the next call. Rows are numbered over the whole batch.
  // With `in_parts`, a segment's rows may pass a layer in several calls, in their order.
  void prepare(const backend::Batch& batch, bool in_parts = false);

  // The caller writes each row's projections here, side by side.
  const base::RowBuffer<float>& projections() const { return projections_; }
  std::span<const model::Projection> projections_of(int layer) const { return layers_[layer].projections; }
  void recur(int index, int first_row = 0, int end_row = std::numeric_limits<int>::max());
  float* finish_output(int layer, int row) const;  // Call it once for a row.

  void accept_candidates(std::size_t segment, std::span<const int> offsets);  // As in Backend.

 private:
  struct Layer : RecurrentMixer {
    std::size_t offset = 0, head_floats = 0;  // Within a state.
    int index = 0;                            // Among the recurrent layers.
  };

  struct SegmentRows {
    const backend::Segment* segment;
    int first;       // Its first row.
    int first_kept;  // Its first candidate, among those whose projections are kept.
    int kept;
  };

  // The rows of a segment that one call of `recur` covers.
  struct Part {
    int begin, end;
  };

  float* head_state(backend::StateId id, const Layer& layer, int head) const;
  float* kept_projections(const SegmentRows& rows, int candidate, const Layer& layer) const;
  template <class TokenAt>
  void run(const RecurrentHead& head, const float* from, float* to, int count, int thread,
           const TokenAt& token_at) const;
  void run_candidates(const SegmentRows& rows, Part part, const Layer& layer, int head, int thread) const;

  const model::ModelSpec& spec_;
  const Vectors& weights_;
  const Kernels& kernels_;
  base::ThreadPool& pool_;
  std::vector<Layer> layers_;  // By layer. One with attention has no heads.
  int layer_count_ = 0;
  std::size_t state_floats_ = 0;
  base::RowBuffer<float> states_{0};
  base::RowBuffer<float> projections_{0}, outputs_{0};
  base::RowBuffer<float> kept_{0};                       // [candidates, recurrent layers]
  base::RowBuffer<float> scratch_{0}, trial_states_{0};  // By thread.
  base::RowBuffer<int> paths_{0};                        // By thread: a candidate and its ancestors.
  std::vector<SegmentRows> segments_;
};

}  // namespace octavo::cpu
