#include "backend/cpu/recurrent_layers.h"

#include <algorithm>
#include <array>
#include <utility>

namespace octavo::cpu {

RecurrentLayers::RecurrentLayers(const model::ModelSpec& spec, const Vectors& weights, const Kernels& kernels,
                                 base::ThreadPool& pool)
    : spec_(spec), weights_(weights), kernels_(kernels), pool_(pool) {
  int widest_projections = 0, widest_output = 0;
  std::size_t most_scratch = 0, largest_head = 0;
  for (int index = 0; index < spec.layer_count(); ++index) {
    layers_.push_back({make_recurrent_mixer(spec, index, weights, kernels), state_floats_, 0, layer_count_});
    Layer& layer = layers_.back();
    if (layer.heads.empty()) continue;
    ++layer_count_;
    layer.head_floats = layer.heads[0]->state_floats();  // No later head is larger.
    state_floats_ += layer.heads.size() * layer.head_floats;
    int projected = 0;
    for (const model::Projection& projection : layer.projections) projected += projection.size;
    widest_projections = std::max(widest_projections, projected);
    widest_output = std::max(widest_output, spec.layers[index].mixed_size());
    most_scratch = std::max(most_scratch, layer.heads[0]->scratch_floats());
    largest_head = std::max(largest_head, layer.head_floats);
  }
  using Buffer = base::RowBuffer<float>;
  states_ = Buffer(state_floats_);
  projections_ = Buffer(padded(widest_projections) + kStaggerFloats);
  kept_ = Buffer(projections_.stride());
  outputs_ = Buffer(padded(widest_output) + kStaggerFloats);
  scratch_ = Buffer(most_scratch);
  trial_states_ = Buffer(largest_head);
  scratch_.reserve(pool.size());
  trial_states_.reserve(pool.size());
}

void RecurrentLayers::prepare(const backend::Batch& batch, bool in_parts) {
  if (layer_count_ == 0) return;
  segments_.clear();
  int rows = 0, kept = 0;
  for (const backend::Segment& segment : batch.segments) {
    commit(segment.state.after);
    const int count = static_cast<int>(segment.rows.size());
    segments_.push_back(
        {&segment, rows, kept, segment.state.rows > 0 || in_parts ? count - segment.state.rows : 0});
    rows += count;
    kept += segments_.back().kept;
  }
  projections_.reserve(rows);
  outputs_.reserve(rows);
  kept_.reserve(kept * layer_count_);
  if (std::cmp_less(paths_.stride(), rows)) paths_ = base::RowBuffer<int>(rows);
  paths_.reserve(pool_.size());
}

float* RecurrentLayers::head_state(backend::StateId id, const Layer& layer, int head) const {
  return id == cache::kNoState ? nullptr : states_[id] + layer.offset + head * layer.head_floats;
}

float* RecurrentLayers::kept_projections(const SegmentRows& rows, int candidate, const Layer& layer) const {
  return kept_[(rows.first_kept + candidate) * layer_count_ + layer.index];
}

template <class TokenAt>
void RecurrentLayers::run(const RecurrentHead& head, const float* from, float* to, int count, int thread,
                          const TokenAt& token_at) const {
  if (from == nullptr && count > 0) {
    std::fill_n(to, head.state_floats(), 0.0F);
    from = to;
  }
  std::array<RecurrentHead::Token, RecurrentHead::kMaxTokens> tokens;
  for (int first = 0; first < count; first += RecurrentHead::kMaxTokens, from = to) {
    const int some = std::min(count - first, RecurrentHead::kMaxTokens);
    for (int i = 0; i < some; ++i) tokens[i] = token_at(first + i);
    head.run(from, to, std::span(tokens).first(some), scratch_[thread]);
  }
}

// Candidates run on a state of the thread's own, one chain of neighbouring rows at a time. Each chain starts
// again from the segment's state, and first passes through its ancestors.
void RecurrentLayers::run_candidates(const SegmentRows& rows, Part part, const Layer& layer, int head,
                                     int thread) const {
  const backend::StateUse& state = rows.segment->state;
  const std::span<const backend::Row> own = rows.segment->rows;
  const float* root = head_state(state.rows > 0 ? state.after : state.before, layer, head);
  int* path = paths_[thread];  // From the leaf up.
  for (int first = std::max(state.rows, part.begin), end = first; first < part.end; first = end) {
    for (++end; end < part.end && own[end].parent == end - 1;) ++end;
    int depth = 0;
    for (int row = end - 1; row >= state.rows; row = own[row].parent) path[depth++] = row;
    run(*layer.heads[head], root, trial_states_[thread], depth, thread, [&](int step) {
      const int row = path[depth - 1 - step];
      return RecurrentHead::Token{
          row < part.begin ? kept_projections(rows, row - state.rows, layer) : projections_[rows.first + row],
          row >= first ? outputs_[rows.first + row] : nullptr};
    });
  }
}

void RecurrentLayers::recur(int index, int first_row, int end_row) {
  const Layer& layer = layers_[index];
  const int heads = static_cast<int>(layer.heads.size());
  pool_.run(static_cast<int>(segments_.size()) * heads, [&](int task, int thread) {
    const SegmentRows& rows = segments_[task / heads];
    const backend::StateUse& state = rows.segment->state;
    const int head = task % heads;
    const Part part{std::max(first_row - rows.first, 0),
                    std::min(end_row - rows.first, static_cast<int>(rows.segment->rows.size()))};
    run(*layer.heads[head], head_state(part.begin == 0 ? state.before : state.after, layer, head),
        head_state(state.after, layer, head), std::min(state.rows, part.end) - part.begin, thread,
        [&](int step) {
          const int row = rows.first + part.begin + step;
          return RecurrentHead::Token{projections_[row], outputs_[row]};
        });
    run_candidates(rows, part, layer, head, thread);
    const int end_kept = std::min(rows.kept, part.end - state.rows);
    for (int candidate = std::max(part.begin - state.rows, 0) + head; candidate < end_kept;
         candidate += heads) {
      std::copy_n(projections_[rows.first + state.rows + candidate], kept_.stride(),
                  kept_projections(rows, candidate, layer));
    }
  });
}

float* RecurrentLayers::finish_output(int layer, int row) const {
  const int size = layers_[layer].norm_group_size;
  const float* norm = weights_.norm({layer, model::Role::recurrent_norm});
  for (int first = 0; size > 0 && first < spec_.layers[layer].mixed_size(); first += size)
    kernels_.rms_norm(outputs_[row] + first, norm + first, size, size, spec_.norm_epsilon,
                      outputs_[row] + first);
  return outputs_[row];
}

void RecurrentLayers::accept_candidates(std::size_t segment, std::span<const int> offsets) {
  const SegmentRows& rows = segments_[segment];
  for (const Layer& layer : layers_) {
    pool_.run(static_cast<int>(layer.heads.size()), [&](int head, int thread) {
      float* state = head_state(rows.segment->state.after, layer, head);
      run(*layer.heads[head], state, state, static_cast<int>(offsets.size()), thread, [&](int step) {
        return RecurrentHead::Token{kept_projections(rows, offsets[step], layer), nullptr};
      });
    });
  }
}

}  // namespace octavo::cpu
