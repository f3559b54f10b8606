#include "engine/speculation/speculating_job.h"

#include <utility>

namespace octavo::engine {

SpeculatingJob::SpeculatingJob(const Request& request, Speculation& speculation, cache::Cache& cache)
    : GenerateJob(request),
      speculation_(speculation),
      cache_(cache),
      drafter_(speculation.make_drafter({track, cache, request.most_tokens})),
      tree_(speculation.tuner.odds()) {
  track.tokens.reserve(track.tokens.capacity() + draft::kMaxDraftTokens);  // which sizes its page table
  from_.reserve(draft::kMaxDraftTokens);
  to_.reserve(draft::kMaxDraftTokens);
}

void SpeculatingJob::poll() {
  GenerateJob::poll();
  if (done || !is_at_root() || drafted_at_ == track.size()) return;
  drafted_at_ = track.size();
  round_ = {};
  drafted_ = speculation_.tuner.begin(tree_, tokens_left() - 1);
  if (!drafted_) return;
  const auto start = base::Clock::now();
  round_.drafter_passes = drafter_->propose(track.tokens, tree_);
  round_.drafter_ms = base::milliseconds_since(start);
  tree_.rank();
  if (!tree_.candidates().empty()) round_.best_chance = tree_.candidates().front().chance;
  round_.verified = std::min(speculation_.tuner.choose(tree_.candidates()), most_tokens() - track.size());
}

Job::Demand SpeculatingJob::demand() const {
  Demand demand = GenerateJob::demand();
  if (is_at_root() && drafted_at_ == track.size()) {
    demand.rows += round_.verified;
    demand.slots += round_.verified;
  }
  return demand;
}

void SpeculatingJob::describe(int past, std::span<backend::Row> rows) const {
  if (!is_at_root()) return GenerateJob::describe(past, rows);
  GenerateJob::describe(past, rows.first(1));
  for (std::size_t i = 1; i < rows.size(); ++i) {
    const draft::Candidate& candidate = tree_.candidates()[i - 1];
    rows[i] = {.token = candidate.token,
               .position = past + candidate.depth,
               .parent = candidate.parent + 1,
               .wants_logits = true};
  }
}

int SpeculatingJob::follow(int parent) {
  int child = -1;
  for (int i = 0; i < std::ssize(tree_.candidates()); ++i) {
    const draft::Candidate& candidate = tree_.candidates()[i];
    if (candidate.parent != parent) continue;
    speculation_.tuner.observe_guess(candidate, candidate.token == track.tokens.back());
    if (child < 0 && candidate.token == track.tokens.back()) child = i;
  }
  return child;
}

void SpeculatingJob::take(const Outputs& outputs) {
  const int root = track.size();
  if (drafted_at_ != root || outputs.past != root - 1) return GenerateJob::take(outputs);
  if (outputs.step.only_decodes && std::exchange(speculation_.observed_step, last_step) != last_step) {
    speculation_.tuner.observe_step(outputs.step.rows, outputs.step.jobs, outputs.step.ms);
  }
  round_.verified = static_cast<int>(outputs.rows.size()) - 1;  // the scheduler may have cut the tree
  const std::size_t vocabulary = outputs.logits.size() / outputs.rows.size();
  from_.clear();
  to_.clear();
  int tip = -1;
  for (int node = -1;; ++round_.accepted) {
    emit(outputs.logits.subspan((node + 1) * vocabulary, vocabulary));
    node = follow(node);
    if (done || node < 0 || node >= round_.verified) break;
    tip = node;
    if (node == round_.accepted) continue;
    from_.push_back(root + node);
    to_.push_back(root + round_.accepted);
  }
  if (!from_.empty()) cache_.move_slots(track, from_, to_);  // reserved slots need no page
  if (round_.accepted > 0) cache_.commit(track, root + round_.accepted);
  last_kept_row = tip + 1;
  count_pass(round_.verified, round_.accepted);
  if (drafted_) speculation_.tuner.observe_round(round_);
}

}  // namespace octavo::engine
