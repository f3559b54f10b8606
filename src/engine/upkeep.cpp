// The calls of Runtime that serve no request: giving memory back, and compiling ahead.

#include "base/fail.h"
#include "engine/runtime.h"

namespace octavo::engine {

void Runtime::trim() {
  {
    const std::optional<StepLoop::KvAccess> access = steps_.write_access();
    const backend::InUse in_use = [&] {
      const Locked locked = lock();
      locked.scheduler.preempt_idle_sequences();
      locked.cache.forget_prefixes();
      locked.cache.drop_free_snapshots();
      return backend::InUse{locked.cache.pages_in_use(), locked.cache.states().in_use()};
    }();
    parts_.backend->trim(in_use);
    steps_.discard_outputs();
    if (parts_.vision) parts_.vision->trim();
  }
  if (parts_.draft_model) parts_.draft_model->trim();
  const std::lock_guard guard(grammars_mutex_);
  grammars_.reset();
}

int Runtime::count_missing_tiers(int tokens) {
  const int of_drafter = parts_.draft_model ? parts_.draft_model->count_missing_tiers(tokens) : 0;
  const std::optional<StepLoop::KvAccess> access = steps_.write_access();
  return of_drafter + parts_.backend->count_missing_tiers(tokens) +
         (head() != nullptr ? head()->backend().count_missing_tiers(tokens) : 0);
}

bool Runtime::compile_missing_tier(int tokens) {
  if (parts_.draft_model && parts_.draft_model->compile_missing_tier(tokens)) return true;
  const std::optional<StepLoop::KvAccess> access = steps_.write_access();
  return parts_.backend->compile_missing_tier(tokens) ||
         (head() != nullptr && head()->backend().compile_missing_tier(tokens));
}

// The backend is free between tiers, so running requests go on, and the callback may call the engine.
void Runtime::warm_up(int tokens, const std::function<void(int, int)>& on_progress,
                      const std::stop_token& cancel) {
  if (tokens < 1 || tokens > capacity_tokens()) {
    fail(ErrorKind::invalid_argument, "a warm-up is for {} tokens, but must be for 1 to the cache's {}",
         tokens, capacity_tokens());
  }
  const int total = count_missing_tiers(tokens);
  for (int done = 0; done < total; ++done) {
    if (on_progress) on_progress(done, total);
    if (parts_.between_steps) parts_.between_steps();
    if (cancel.stop_requested()) fail(ErrorKind::cancelled, "the warm-up was cancelled");
    compile_missing_tier(tokens);
  }
  if (on_progress) on_progress(total, total);
}

}  // namespace octavo::engine
