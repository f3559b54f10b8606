#include "backend/openvino/slices.h"

#include <algorithm>

namespace octavo::openvino {

void Slices::assign(const backend::Batch& batch) {
  rows_.clear();
  waiting_.clear();
  slice_.clear();
  int logits_row = 0;
  std::size_t feature_row = 0;
  for (const backend::Segment& segment : batch.segments) {
    const std::size_t first = rows_.size();
    for (const backend::Row& row : segment.rows) {
      const bool is_wanted = row.wants_logits || row.wants_features || !batch.tap_layers.empty();
      if (is_wanted || !row.read_only) waiting_.push_back(static_cast<int>(rows_.size()));
      const int ancestors = row.parent < 0 ? 0 : rows_[first + row.parent].ancestors + 1;
      rows_.push_back(
          {&segment, &row, static_cast<int>(rows_.size() - first), ancestors, logits_row, feature_row});
      logits_row += row.wants_logits ? 1 : 0;
      feature_row += row.wants_features ? segment.feature_layers.size() : 0;
    }
  }
}

int Slices::waiting(backend::Stage stage) const {
  return static_cast<int>(
      std::ranges::count_if(waiting_, [&](int index) { return rows_[index].segment->stage == stage; }));
}

void Slices::take(backend::Stage stage, int width) {
  for (const int index : slice_) rows_[index].column = -1;
  slice_.clear();
  for (const int index : waiting_) {
    if (rows_[index].segment->stage != stage || size() == width) continue;
    rows_[index].column = size();
    slice_.push_back(index);
  }
  std::erase_if(waiting_, [&](int index) { return rows_[index].column >= 0; });
}

int Slices::places_read() const {
  int places = 0;
  for (int column = 0; column < size(); ++column) {
    const BatchRow& row = (*this)[column];
    const bool follows_in_slice = row.index > 0 && rows_[slice_[column] - 1].column >= 0;
    if (follows_in_slice && !row.row->read_only) continue;
    const int stored = row.segment->past + row.index + (row.row->read_only ? 1 : 0);
    for (int index = 0; index * cache_.page_tokens() < stored; ++index)
      places = std::max(places, cache_.place_of(row.segment->pages[index]) + 1);
  }
  return places;
}

float* Slices::slot_in(float* past, const BatchRow& row, int slot) const {
  const int size = cache_.page_tokens();
  return past + std::ptrdiff_t{cache_.place_of(row.segment->pages[slot / size])} * size + slot % size;
}

void Slices::unmask(const BatchRow& row, const model::Attention& attention, float* past, float* fresh) const {
  const int stored = row.segment->past;
  const int own = stored + row.ancestors;  // The row's slot if its branch were a plain sequence.
  const int window_start = attention.window > 0 ? own - attention.window + 1 : 0;
  const int first = std::min(own, std::max(window_start, attention.first_slot));
  for (int slot = first; slot < stored;) {
    const int count = std::min(stored - slot, cache_.page_tokens() - slot % cache_.page_tokens());
    std::fill_n(slot_in(past, row, slot), count, 0.0F);
    slot += count;
  }
  const BatchRow* segment_rows = &row - row.index;
  for (int index = row.index; index >= 0; index = segment_rows[index].row->parent) {
    const BatchRow& seen = segment_rows[index];
    if (stored + seen.ancestors < first) break;
    const bool is_fresh = seen.column >= 0 && !seen.row->read_only;
    *(is_fresh ? fresh + seen.column : slot_in(past, row, stored + index)) = 0;
  }
}

void Slices::write_mask(const model::Attention& attention, int places, int width, float* mask) const {
  const std::size_t slots = static_cast<std::size_t>(places) * cache_.page_tokens();
  for (int column = 0; column < width; ++column, mask += slots + width) {
    std::fill_n(mask, slots + width, kMasked);
    if (column < size()) {
      unmask((*this)[column], attention, mask, mask + slots);
    } else {
      mask[slots + column] = 0;
    }
  }
}

}  // namespace octavo::openvino
