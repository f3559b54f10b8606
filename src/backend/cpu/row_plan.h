#pragma once

#include <vector>

#include "backend/batch.h"

namespace octavo::cpu {

struct PlannedRow {
  const backend::Segment* segment;
  const backend::Row* row;
  int index;      // in its segment
  int ancestors;  // in its segment; equal to `index` unless the row is on a side branch of a tree
};

// Neighbouring rows of one plain sequence, which attention takes together; or one row on a side branch.
struct RowRun {
  int first, count;
};

inline constexpr int kMaxRunRows = 24;

// A batch's segments laid end to end, without the read-only rows of which nothing is wanted. It keeps its
// memory from one batch to the next.
class RowPlan {
 public:
  void assign(const backend::Batch& batch, int layers);

  std::vector<PlannedRow> rows;
  std::vector<int> outputs;  // the rows whose final state is wanted; the others skip most of the last layer
  std::vector<RowRun> runs;
  std::vector<RowRun> output_runs;

 private:
  void extend(std::vector<RowRun>& some) const;  // by the last row

  std::vector<int> ancestors_;  // by row of a segment
};

}  // namespace octavo::cpu
