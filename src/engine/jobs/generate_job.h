#pragma once

#include <functional>
#include <vector>

#include "base/clock.h"
#include "engine/schedule/job.h"
#include "sampling/answer_text.h"
#include "sampling/grammar.h"
#include "sampling/sampler.h"

namespace octavo::engine {

// What generating needs to know of a model.
struct Vocabulary {
  int size = 0;
  std::function<std::string_view(Token)> bytes;
  std::vector<Token> end_tokens;
  sampling::Parameters default_sampling;
};

// Samples tokens onto the end of a track. The last of them is not stored until something needs it.
class GenerateJob : public Job {
 public:
  // What it refers to must outlive the job.
  struct Request {
    cache::Track& track;
    const GenerateOptions& options;
    const Vocabulary& vocabulary;
    int sample;
    int most_tokens;                   // that the track may grow to
    const sampling::Grammar* grammar;  // may be null
  };

  explicit GenerateJob(const Request& request);

  Demand demand() const override;
  void describe(int past, std::span<backend::Row> rows) const override;
  void take(const Outputs& outputs) override;
  void poll() override;

  // Other threads go on with the job while its caller is told of it. So the caller first copies what is new,
  // under the lock, and then calls back, without.
  void collect_news();
  void report_news() const;

  Generation result();

 protected:
  void emit(std::span<const float> logits);  // samples one token, and may finish
  void count_pass(int proposed, int accepted);

  bool has_begun() const { return !result_.tokens.empty(); }
  int tokens_left() const { return max_tokens_ - static_cast<int>(result_.tokens.size()); }
  int most_tokens() const { return most_tokens_; }

 private:
  void note_alternatives(std::span<const float> logits, const sampling::LogSoftmax& softmax);
  void finish(FinishReason reason);

  const GenerateOptions& options_;
  const Vocabulary& vocabulary_;
  int sample_;
  int most_tokens_;
  int max_tokens_;
  sampling::Sampler sampler_;
  std::optional<sampling::GrammarState> grammar_;
  sampling::AnswerText text_;
  Generation result_;
  std::vector<std::size_t> text_ends_;  // by token: the text that was settled after it
  bool got_end_token_ = false;
  int computed_ = 0;  // rows of the prompt that this job wrote
  base::Clock::time_point started_ = base::Clock::now();

  std::size_t reported_tokens_ = 0;
  int reported_prefill_ = 0;
  bool prefill_is_news_ = false;
  std::vector<Piece> new_pieces_;
  std::string new_text_;
  std::vector<Alternative> new_alternatives_;
};

}  // namespace octavo::engine
