#include "backend/cpu/row_plan.h"

#include <algorithm>

namespace octavo::cpu {
namespace {

// Whether a whole sparse block starts at this row. A page whose first rows attended densely stays dense.
bool starts_block(const backend::Segment& segment, int index, int block) {
  return index + block <= std::ssize(segment.rows) && segment.past + index + block <= segment.sparse_end &&
         std::ranges::all_of(segment.rows.subspan(index, block), [&](const backend::Row& row) {
           return segment.rows[index].read_only ? row.read_only && (row.wants_logits || row.wants_features)
                                                : !row.read_only;
         });
}

}  // namespace

void RowPlan::add_last_row(std::vector<RowRun>& runs) const {
  const int last = static_cast<int>(rows.size()) - 1;
  const PlannedRow& row = rows.back();
  const bool joins = !runs.empty() && runs.back().first + runs.back().count == last &&
                     runs.back().count < run_rows && rows[last - 1].segment == row.segment &&
                     row.ancestors == row.index;
  if (joins) {
    ++runs.back().count;
  } else {
    runs.push_back({last, 1});
  }
}

void RowPlan::add_last_row(AttentionWork& into, int block_start, int sparse_block) const {
  add_last_row(into.runs);
  if (block_start < 0) return add_last_row(into.dense_runs);
  if (into.blocks.empty() || into.blocks.back().first != block_start)
    into.blocks.push_back({block_start, sparse_block});
}

void RowPlan::assign(const backend::Batch& batch, int layers, int sparse_block, Needed needed) {
  rows.clear();
  for (AttentionWork* each : {&work, &output_work}) {
    for (std::vector<RowRun>* runs : {&each->runs, &each->blocks, &each->dense_runs}) runs->clear();
  }
  const bool taps_output = std::ranges::count(batch.tap_layers, layers) > 0;
  for (const backend::Segment& segment : batch.segments) {
    ancestors_.clear();
    int block_start = -1;  // The index in `rows` at which the current sparse block starts, or -1.
    for (const backend::Row& row : segment.rows) {
      ancestors_.push_back(row.parent < 0 ? 0 : ancestors_[row.parent] + 1);
      const bool is_output = row.wants_logits || row.wants_features || taps_output;
      if (!is_output &&
          (needed == Needed::outputs || (needed == Needed::writers_and_outputs && row.read_only)))
        continue;
      rows.push_back({&segment, &row, static_cast<int>(ancestors_.size()) - 1, ancestors_.back(), is_output});
      if (const int index = rows.back().index; sparse_block > 0 && (segment.past + index) % sparse_block == 0)
        block_start = starts_block(segment, index, sparse_block) ? static_cast<int>(rows.size()) - 1 : -1;
      add_last_row(work, block_start, sparse_block);
      if (is_output) add_last_row(output_work, block_start, sparse_block);
    }
  }
}

}  // namespace octavo::cpu
