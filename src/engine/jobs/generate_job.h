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

  // The rest is for the times when the job is not queued.

  // Ends the answer. An unfinished one counts as cancelled.
  const Generation& result();

  // Makes its next run leave the queue after this many more tokens. With 0 that run holds the logits of the
  // next token, and `use_held_logits` must then come before any further run.
  void resume(int tokens);
  std::span<float> held_logits() { return held_logits_; }
  void use_held_logits(std::optional<Token> forced);  // It appends that token, or else samples one.

  bool has_finished() const { return has_finished_; }
  std::span<const Token> tokens() const { return result_.tokens; }
  std::string_view text() const { return decoder_.text().sendable(); }

 protected:
  // Samples one token and appends it. That may finish the answer, or pause it.
  void sample_token(std::span<const float> logits) { append_token(choose_token(logits), logits); }
  void count_pass(int proposed, int accepted);

  bool has_begun() const { return !result_.tokens.empty(); }
  int tokens_left() const { return pause_at_ - static_cast<int>(result_.tokens.size()); }  // In this run.
  int max_length() const { return max_length_; }

 private:
  void record_prefill(const Outputs& outputs);
  sampling::SampledToken choose_token(std::span<const float> logits);
  void append_token(const sampling::SampledToken& choice, std::span<const float> logits);
  void pause();
  void finish(FinishReason reason);

  const GenerateOptions& options_;
  const Vocabulary& vocabulary_;
  int sample_;
  int max_length_;
  int max_tokens_;
  int pause_at_;
  std::vector<Token> ending_tokens_;
  sampling::Sampler sampler_;
  std::optional<sampling::GrammarState> grammar_;
  AnswerDecoder decoder_;
  ThinkingBudget thinking_;
  PieceQueue pieces_;
  Generation result_;
  int computed_prompt_tokens_ = 0;
  backend::PairCount prefill_pairs_;
  bool has_finished_ = false;
  std::vector<float> held_logits_;
  base::Clock::time_point started_ = base::Clock::now();  // It moves on by the length of each pause.
  base::Clock::time_point paused_ = started_;
};

}  // namespace octavo::engine
