#include "backend/cpu/row_plan.h"

namespace octavo::cpu {
namespace {

void extend_runs(std::vector<RowRun>& runs, int index, const PlannedRow& row) {
  const bool joins = row.index > 0 && row.ancestors == row.index && !runs.empty() &&
                     runs.back().first + runs.back().count == index && runs.back().count < kMaxRunRows;
  if (joins) {
    ++runs.back().count;
  } else {
    runs.push_back({index, 1});
  }
}

}  // namespace

void RowPlan::assign(const backend::Batch& batch) {
  rows.clear();
  outputs.clear();
  runs.clear();
  output_runs.clear();
  for (const backend::Segment& segment : batch.segments) {
    const int first = static_cast<int>(rows.size());
    for (const backend::Row& row : segment.rows) {
      const int index = static_cast<int>(rows.size());
      rows.push_back(
          {&segment, &row, index - first, row.parent < 0 ? 0 : rows[first + row.parent].ancestors + 1});
      extend_runs(runs, index, rows.back());
      if (row.wants_logits || row.wants_features) {
        outputs.push_back(index);
        extend_runs(output_runs, index, rows.back());
      }
    }
  }
}

}  // namespace octavo::cpu
