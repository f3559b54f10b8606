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

// Some rows, as attention takes them.
struct AttentionWork {
  std::vector<RowRun> runs;
  // The same rows again, for a layer with sparse attention: whole blocks, and the runs outside them.
  std::vector<RowRun> blocks, dense_runs;
};

// A batch's segments laid end to end, without the read-only rows of which nothing is wanted. It keeps its
// memory from one batch to the next.
class RowPlan {
 public:
  void assign(const backend::Batch& batch, int layers, int sparse_block);  // 0 is no sparse attention

  std::vector<PlannedRow> rows;
  std::vector<int> outputs;  // the rows whose final state is wanted; the others skip most of the last layer
  AttentionWork work, output_work;

 private:
  void extend(std::vector<RowRun>& some) const;  // by the last row
  void add_last_row(AttentionWork& some, int block_start, int sparse_block) const;

  std::vector<int> ancestors_;  // by row of a segment
};

}  // namespace octavo::cpu
