#include "backend/cpu/row_plan.h"

#include <algorithm>

namespace octavo::cpu {

void RowPlan::extend(std::vector<RowRun>& some) const {
  const int last = static_cast<int>(rows.size()) - 1;
  const PlannedRow& row = rows.back();
  const bool joins = !some.empty() && some.back().first + some.back().count == last &&
                     some.back().count < kMaxRunRows && rows[last - 1].segment == row.segment &&
                     row.ancestors == row.index;
  if (joins) {
    ++some.back().count;
  } else {
    some.push_back({last, 1});
  }
}

void RowPlan::assign(const backend::Batch& batch, int layers) {
  rows.clear();
  outputs.clear();
  runs.clear();
  output_runs.clear();
  const bool taps_output = std::ranges::count(batch.tap_layers, layers) > 0;
  for (const backend::Segment& segment : batch.segments) {
    ancestors_.clear();
    for (const backend::Row& row : segment.rows) {
      ancestors_.push_back(row.parent < 0 ? 0 : ancestors_[row.parent] + 1);
      const bool is_output = row.wants_logits || row.wants_features || taps_output;
      if (row.read_only && !is_output && batch.tap_layers.empty()) continue;
      rows.push_back({&segment, &row, static_cast<int>(ancestors_.size()) - 1, ancestors_.back()});
      extend(runs);
      if (!is_output) continue;
      outputs.push_back(static_cast<int>(rows.size()) - 1);
      extend(output_runs);
    }
  }
}

}  // namespace octavo::cpu
