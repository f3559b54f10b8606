#include "engine/speculation/speculating_job.h"

namespace octavo::engine {

SpeculatingJob::SpeculatingJob(const Request& request, Speculation& speculation, Bookkeeping& books)
    : GenerateJob(request),
      speculation_(speculation),
      drafter_(speculation.make_drafter({sequence, books, request.max_length})),
      tree_(speculation.tuner.calibration()) {
  // The page table is sized by this capacity, and it must also cover the slots of a draft.
  sequence.tokens.reserve(sequence.tokens.capacity() + draft::kMaxDraftTokens);
  accepted_.reserve(draft::kMaxDraftTokens);
}

void SpeculatingJob::draft(const std::stop_token& interrupt) {
  drafted_at_ = sequence.size();
  round_ = {};
  ran_drafter_ = speculation_.tuner.begin(tree_, tokens_left() - 1);
  if (!ran_drafter_) return;
  const auto start = base::Clock::now();
  round_.drafter_passes = drafter_->propose(sequence.tokens, tree_, interrupt);
  round_.drafter_ms = base::milliseconds_since(start);
  tree_.rank();
  if (!tree_.candidates().empty()) round_.best_acceptance = tree_.candidates().front().acceptance;
  round_.verified = std::min(speculation_.tuner.choose(tree_.candidates()), max_length() - sequence.size());
}

Demand SpeculatingJob::demand() const {
  Demand demand = GenerateJob::demand();
  if (is_decoding() && has_current_draft()) {
    demand.rows += round_.verified;
    demand.slots += round_.verified;
  }
  return demand;
}

// Row 0 is the sequence's last token, and row i + 1 is candidate i.
void SpeculatingJob::fill_rows(int past, std::span<backend::Row> rows) const {
  if (!is_decoding()) return GenerateJob::fill_rows(past, rows);
  GenerateJob::fill_rows(past, rows.first(1));
  for (std::size_t i = 1; i < rows.size(); ++i) {
    const draft::Candidate& candidate = tree_.candidates()[i - 1];
    rows[i] = {.token = candidate.token,
               .position = past + candidate.depth,
               .parent = candidate.parent + 1,
               .wants_logits = true};
  }
}

// Returns the child of `parent` that is the token just sampled, or -1. The tuner learns from every child.
int SpeculatingJob::find_sampled_child(int parent) {
  int child = -1;
  for (int i = 0; i < std::ssize(tree_.candidates()); ++i) {
    const draft::Candidate& candidate = tree_.candidates()[i];
    if (candidate.parent != parent) continue;
    const bool was_sampled = candidate.token == sequence.tokens.back();
    speculation_.tuner.observe_candidate(candidate, was_sampled);
    if (child < 0 && was_sampled) child = i;
  }
  return child;
}

void SpeculatingJob::consume(const Outputs& outputs) {
  accepted_.clear();
  if (!has_current_draft() || outputs.past != sequence.size() - 1) return GenerateJob::consume(outputs);
  if (outputs.step.only_decodes && outputs.is_first_of_step)
    speculation_.tuner.observe_step(outputs.step.rows, outputs.step.jobs, outputs.step.ms);

  round_.verified = static_cast<int>(outputs.rows.size()) - 1;  // The scheduler may have cut the tree.
  const std::size_t vocabulary = outputs.logits.size() / outputs.rows.size();
  for (int node = -1;; accepted_.push_back(node)) {
    sample_token(outputs.logits.subspan((node + 1) * vocabulary, vocabulary));
    node = find_sampled_child(node);
    if (done || node < 0 || node >= round_.verified) break;
  }
  round_.accepted = static_cast<int>(accepted_.size());
  count_pass(round_.verified, round_.accepted);
  if (ran_drafter_) speculation_.tuner.observe_round(round_);
}

}  // namespace octavo::engine
