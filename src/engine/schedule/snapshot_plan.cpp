#include "engine/schedule/snapshot_plan.h"

#include <algorithm>
#include <utility>

#include "cache/state_pool.h"

namespace octavo::engine {

SnapshotPlan::SnapshotPlan(std::span<const Token> prompt, std::span<const Token> end_tokens, int page_tokens)
    : page_tokens_(page_tokens) {
  auto& [after_first, before_last, after_last, before_answer] = places_;
  const int last_row = static_cast<int>(prompt.size()) - 1;
  for (int position = 1; position <= last_row; ++position) {
    if (std::ranges::find(end_tokens, prompt[position - 1]) == end_tokens.end()) continue;
    if (after_first == 0) after_first = position;
    before_last = std::exchange(after_last, position);
  }
  // Only the answer's header follows the last message of a chat, and a step of its own would not pay for
  // that.
  if (after_last == 0 || last_row - after_last >= page_tokens / 2) before_answer = last_row;
}

int SnapshotPlan::next_after(int position, int first_new) const {
  const int interval = std::max(cache::StatePool::kSnapshotInterval / page_tokens_, 1) * page_tokens_;
  int next = (position / interval + 1) * interval;
  const auto consider = [&](int place) {
    place -= place % page_tokens_;
    if (place > position) next = std::min(next, place);
  };
  std::ranges::for_each(places_, consider);
  consider(first_new);
  return next;
}

}  // namespace octavo::engine
