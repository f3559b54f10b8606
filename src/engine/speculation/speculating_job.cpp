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

// Returns the verified child of `parent` that is the token just sampled, or -1.
int SpeculatingJob::find_sampled_child(int parent) const {
  for (int i = 0; i < round_.verified; ++i) {
    const draft::Candidate& candidate = tree_.candidates()[i];
    if (candidate.parent == parent && candidate.token == sequence.tokens.back()) return i;
  }
  return -1;
}

void SpeculatingJob::consume(const Outputs& outputs) {
  accepted_.clear();
  has_verified_ = has_current_draft() && outputs.past == sequence.size() - 1;
  if (!has_verified_) return GenerateJob::consume(outputs);

  round_.verified = static_cast<int>(outputs.rows.size()) - 1;  // The scheduler may have cut the tree.
  const std::size_t vocabulary = outputs.logits.size() / outputs.rows.size();
  for (int node = -1;; accepted_.push_back(node)) {
    sample_token(outputs.logits.subspan((node + 1) * vocabulary, vocabulary));
    node = find_sampled_child(node);
    if (done || node < 0) break;
  }
  round_.accepted = static_cast<int>(accepted_.size());
  count_pass(round_.verified, round_.accepted);
  drafter_->observe({outputs.rows.front().token, tree_.candidates().first(round_.verified), outputs.logits,
                     round_.accepted});
}

// The tuner learns from every child of an accepted candidate, whether or not that child was verified.
void SpeculatingJob::learn(const Outputs& outputs) {
  if (!has_verified_) return;
  draft::Tuner& tuner = speculation_.tuner;
  if (outputs.step.only_decodes && outputs.is_first_of_step)
    tuner.observe_step(outputs.step.rows, outputs.step.jobs, outputs.step.ms);
  for (const draft::Candidate& candidate : tree_.candidates()) {
    if (candidate.parent < 0 || std::ranges::count(accepted_, candidate.parent) > 0)
      tuner.observe_candidate(candidate,
                              candidate.token == sequence.tokens[drafted_at_ + candidate.depth - 1]);
  }
  if (ran_drafter_) tuner.observe_round(round_);
}

}  // namespace octavo::engine
