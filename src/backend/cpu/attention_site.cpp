#include "backend/cpu/attention_site.h"

#include <algorithm>
#include <limits>

namespace octavo::cpu {

int AttentionSite::end_seen_by(int row) const {
  const PlannedRow& own = plan.rows[row];
  int ahead = spec.sees_ahead == model::SeesAhead::never ? 0 : own.row->ahead;
  if (spec.sees_ahead == model::SeesAhead::always && spec.window > 0)
    ahead = std::min(ahead, spec.window - 1);
  return own.segment->past + own.ancestors + 1 + ahead;
}

Query AttentionSite::start_query(int row, int head) const {
  Query query = start_part(row, head, output(row, head));
  if (sinks != nullptr) {
    query.max = sinks[head];
    query.sum = 1;
  }
  return query;
}

Query AttentionSite::start_part(int row, int head, float* out) const {
  const int end = plan.rows[row].segment->past + plan.rows[row].ancestors + 1;
  const void* values = float_query(row, head);
  if (is_quantised(store.type()))
    values = quantised_queries[row] + head * quantised_head_stride(spec.head_size);
  std::fill_n(out, spec.head_size, 0.0F);
  return {.values = values,
          .out = out,
          .first = std::max(spec.window > 0 ? end - spec.window : 0, std::min(spec.first_slot, end - 1)),
          .end = end_seen_by(row),
          .max = -std::numeric_limits<float>::infinity(),
          .sum = 0};
}

// The inner loop has a fixed length, so that the compiler vectorises it.
void AttentionSite::finish_query(const Query& query) const {
  const float factor = 1 / query.sum;
  for (float *values = query.out, *end = values + spec.head_size; values < end; values += kHeadSizeMultiple) {
    for (int i = 0; i < kHeadSizeMultiple; ++i) values[i] *= factor;
  }
}

}  // namespace octavo::cpu
