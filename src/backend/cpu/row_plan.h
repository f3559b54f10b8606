#pragma once

#include <vector>

#include "backend/batch.h"

namespace octavo::cpu {

struct PlannedRow {
  const backend::Segment* segment;
  const backend::Row* row;
  int index;       // Within its segment.
  int ancestors;   // Within its segment. It equals `index` unless the row is on a side branch of a tree.
  bool is_output;  // The last layer's output is wanted. Other rows skip most of that layer.
};

// Neighbouring rows of one plain sequence, which attention takes together, or one row on a side branch.
struct RowRun {
  int first, count;
};

// A run reads its keys and values from memory once, so a long one waits less for them.
inline constexpr int kMaxRunRows = 96;

// A set of rows, grouped for attention.
struct AttentionWork {
  std::vector<RowRun> runs;
  // The same rows again, for a layer with sparse attention: whole blocks, and the runs outside them.
  std::vector<RowRun> blocks, dense_runs;
};

// The rows of all a batch's segments that are needed, in one list. It keeps its memory from one batch to the
// next.
class RowPlan {
 public:
  enum class Needed { all, writers_and_outputs, outputs };

  // `sparse_block` is 0 without sparse attention.
  void assign(const backend::Batch& batch, int layers, int sparse_block,
              Needed needed = Needed::writers_and_outputs);

  int run_rows = kMaxRunRows;  // The most that `assign` puts into a run.

  std::vector<PlannedRow> rows;
  AttentionWork work;         // All the rows.
  AttentionWork output_work;  // The output rows.

 private:
  void add_last_row(std::vector<RowRun>& runs) const;
  void add_last_row(AttentionWork& into, int block_start, int sparse_block) const;

  std::vector<int> ancestors_;  // By row of the current segment.
};

}  // namespace octavo::cpu
