#pragma once

#include <vector>

#include "base/clock.h"
#include "engine/jobs/answer_decoder.h"
#include "engine/jobs/job.h"
#include "engine/jobs/piece_queue.h"
#include "engine/jobs/thinking_budget.h"
#include "sampling/grammar_state.h"
#include "sampling/sampler.h"

namespace octavo::engine {

// Samples tokens onto the end of a sequence. The KV of the last one is not computed until something needs it.
class GenerateJob : public Job {
 public:
  // What it refers to must outlive the job.
  struct Request {
    cache::KvSequence& sequence;
    const GenerateOptions& options;
    const Vocabulary& vocabulary;
    int sample;                        // The answer's index among those of one prompt.
    int max_length;                    // The most tokens that the sequence may grow to.
    const sampling::Grammar* grammar;  // Null if the answer is unconstrained.
    std::uint64_t default_seed = 0;    // It is used if the options give none.
  };

  explicit GenerateJob(const Request& request);

  Demand demand() const override;
  void fill_rows(int past, std::span<backend::Row> rows) const override;
  void consume(const Outputs& outputs) override;

  // Runs the callbacks for what is new. The caller's thread may call it at any time.
  void deliver_pieces() { pieces_.deliver(); }

  // Call it once, after the job has left the queue. An unfinished answer counts as cancelled.
  Generation take_result();

 protected:
  // Samples one token and appends it. That may finish the answer.
  void sample_token(std::span<const float> logits);
  void count_pass(int proposed, int accepted);

  bool has_begun() const { return !result_.tokens.empty(); }
  int tokens_left() const { return max_tokens_ - static_cast<int>(result_.tokens.size()); }
  int max_length() const { return max_length_; }

 private:
  void record_prefill(const Outputs& outputs);
  sampling::SampledToken choose_token(std::span<const float> logits);
  void finish(FinishReason reason);

  const GenerateOptions& options_;
  const Vocabulary& vocabulary_;
  int sample_;
  int max_length_;
  int max_tokens_;
  sampling::Sampler sampler_;
  std::optional<sampling::GrammarState> grammar_;
  AnswerDecoder decoder_;
  ThinkingBudget thinking_;
  PieceQueue pieces_;
  Generation result_;
  int computed_prompt_tokens_ = 0;
  backend::PairCount prefill_pairs_;
  base::Clock::time_point started_ = base::Clock::now();
};

}  // namespace octavo::engine
