#include "backend/openvino/slices.h"

#include <algorithm>

#include "base/fail.h"

namespace octavo::openvino {

void Slices::assign(const backend::Batch& batch) {
  rows_.clear();
  waiting_.clear();
  slice_.clear();
  // A recurrent state needs every row.
  const bool wants_all = !batch.tap_layers.empty() || spec_.is_recurrent();
  int logits_row = 0;
  std::size_t feature_row = 0;
  for (const backend::Segment& segment : batch.segments) {
    const std::size_t first = rows_.size();
    for (const backend::Row& row : segment.rows) {
      const bool is_wanted = row.wants_logits || row.wants_features || wants_all;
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
    if (rows_[index].segment->stage != stage) continue;
    if (size() + rows_[index].row->ahead >= width) {
      if (size() > 0) break;
      fail(ErrorKind::invalid_argument, "a picture's {} tokens must fit in one chunk of {}; raise chunk",
           rows_[index].row->ahead + 1, width);
    }
    rows_[index].column = size();
    slice_.push_back(index);
  }
  std::erase_if(waiting_, [&](int index) { return rows_[index].column >= 0; });
}

int Slices::places_read(KvGroup group) const {
  PlacedPages& pages = cache_.pages_of(group);
  int places = 0;
  for (int column = 0; column < size() && pages.layer_count() > 0; ++column) {
    const BatchRow& row = (*this)[column];
    const bool follows_in_slice = row.index > 0 && rows_[slice_[column] - 1].column >= 0;
    // In a tree, a later row may be nearer the root, and so see further back.
    if (follows_in_slice && !row.row->read_only && (pages.window() == 0 || row.row->parent == row.index - 1))
      continue;
    const int first =
        pages.window() > 0 ? std::max(row.segment->past + row.ancestors - pages.window() + 1, 0) : 0;
    int stored = row.segment->past + row.index + (row.row->read_only ? 1 : 0);
    for (const BatchRow* before = &row; !row.row->read_only && before->index > 0 && (--before)->column >= 0;)
      --stored;
    for (int index = first / pages.page_tokens(); index * pages.page_tokens() < stored; ++index)
      places = std::max(places, pages.place_of(row.segment->pages[index]) + 1);
  }
  return places;
}

std::span<const Slices::Columns> Slices::seen_by(const BatchRow& row, int layer,
                                                 std::size_t pool_slots) const {
  const model::Attention& attention = spec_.attention(layer);
  PlacedPages& pages = cache_.pages_of(kv_group(spec_, layer));
  const int page_tokens = pages.page_tokens();
  const auto column_of = [&](int slot) {
    return static_cast<std::size_t>(pages.place_of(row.segment->pages[slot / page_tokens])) * page_tokens +
           slot % page_tokens;
  };
  const int stored = row.segment->past;
  const int own = stored + row.ancestors;  // The row's slot if its branch were a plain sequence.
  const int window_start = attention.window > 0 ? own - attention.window + 1 : 0;
  const int first = std::min(own, std::max(window_start, attention.first_slot));
  seen_.clear();
  for (int slot = first; slot < stored; slot += seen_.back().count)
    seen_.push_back({column_of(slot), std::min(stored - slot, page_tokens - slot % page_tokens)});
  if (attention.sees_ahead != model::SeesAhead::never && row.row->ahead > 0)
    seen_.push_back({pool_slots + row.column + 1, row.row->ahead});
  const BatchRow* segment_rows = &row - row.index;
  for (int index = row.index; index >= 0; index = segment_rows[index].row->parent) {
    const BatchRow& seen = segment_rows[index];
    if (stored + seen.ancestors < first) break;
    const bool is_fresh = seen.column >= 0 && !seen.row->read_only;
    seen_.push_back({is_fresh ? pool_slots + seen.column : column_of(stored + index), 1});
  }
  return seen_;
}

}  // namespace octavo::openvino
