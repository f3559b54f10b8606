#pragma once

#include <array>
#include <span>

#include "cache/kv_sequence.h"

namespace octavo::engine {

// Where a prompt's recurrent state is worth a lasting snapshot, because a later request is likely to part
// from the prompt soon after. Each place is rounded down to the end of a page:
//
// - after its first message, which holds the system prompt and the tools;
// - before its last message, which a user may edit;
// - before the answer, because templates drop its thinking in the next turn;
// - where it parted from the cached prompts, and at regular intervals.
class SnapshotPlan {
 public:
  SnapshotPlan() = default;
  // A message ends at one of `end_tokens`.
  SnapshotPlan(std::span<const Token> prompt, std::span<const Token> end_tokens, int page_tokens);

  // The first place after `position`. `first_new` is the first row that the job itself asks for.
  int next_after(int position, int first_new) const;

 private:
  int page_tokens_ = 1;
  std::array<int, 4> places_{};
};

}  // namespace octavo::engine
