#include "backend/cpu/attention_site.h"

#include <algorithm>
#include <limits>

namespace octavo::cpu {

Query AttentionSite::start_query(int row, int head, float* out) const {
  const int window = spec.windows[layer];
  const int end = plan.rows[row].segment->past + plan.rows[row].ancestors + 1;
  const void* values = float_query(row, head);
  if (store.type() == KvType::q8) values = byte_queries[row] + head * byte_head_stride(spec.head_size);
  std::fill_n(out, spec.head_size, 0.0F);
  return {.values = values,
          .out = out,
          .first = std::max(window > 0 ? end - window : 0, std::min(spec.first_slot, end - 1)),
          .end = end,
          .max = -std::numeric_limits<float>::infinity(),
          .sum = 0};
}

// In pieces of a fixed length, which the compiler vectorises.
void AttentionSite::finish_query(const Query& query) const {
  const float factor = 1 / query.sum;
  for (float *values = query.out, *end = values + spec.head_size; values < end; values += 16) {
    for (int i = 0; i < 16; ++i) values[i] *= factor;
  }
}

}  // namespace octavo::cpu
