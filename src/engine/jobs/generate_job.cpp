#include "engine/jobs/generate_job.h"

#include "base/fail.h"
#include "engine/jobs/alternatives.h"
#include "engine/jobs/answer_settings.h"

namespace octavo::engine {
namespace {

constexpr int kReservedTokens = 1 << 16;  // Only a longer answer allocates while it decodes.
constexpr std::size_t kReservedBytesPerToken = 16;

}  // namespace

GenerateJob::GenerateJob(const Request& request)
    : Job(request.sequence),
      options_(request.options),
      vocabulary_(request.vocabulary),
      sample_(request.sample),
      max_length_(request.max_length),
      max_tokens_(answer_limit(options_, vocabulary_, max_length_ - sequence.size())),
      pause_at_(max_tokens_),
      ending_tokens_(ending_tokens(options_, vocabulary_)),
      sampler_(make_sampler(options_, vocabulary_, sequence.tokens, sample_,
                            options_.sampling.seed.value_or(request.default_seed))),
      decoder_(options_, vocabulary_, sequence.tokens,
               std::min(max_tokens_, kReservedTokens) * kReservedBytesPerToken),
      thinking_(options_, vocabulary_),
      pieces_(options_, sequence.size()) {
  check_top_logprobs(options_.top_logprobs, vocabulary_.size);
  if (request.grammar != nullptr) grammar_.emplace(*request.grammar);
  const int reserved = std::min(max_tokens_, kReservedTokens);
  result_.prompt_tokens = sequence.size();
  result_.seed = options_.sampling.seed.value_or(request.default_seed);
  result_.tokens.reserve(reserved);
  result_.logprobs.reserve(reserved);
  result_.alternatives.reserve(reserved * options_.top_logprobs);
  sequence.tokens.reserve(sequence.size() + reserved);
}

Demand GenerateJob::demand() const {
  const bool decodes = has_begun() && sequence.stored >= sequence.size() - 1;
  return plain_demand(sequence.size() - 1, decodes ? backend::Stage::generate : backend::Stage::prefill);
}

void GenerateJob::fill_rows(int past, std::span<backend::Row> rows) const {
  fill_plain_rows(past, rows);
  rows.back().wants_logits = rows.back().position == sequence.size() - 1;
}

void GenerateJob::consume(const Outputs& outputs) {
  prefill_pairs_.all += outputs.pairs.all;
  prefill_pairs_.dropped += outputs.pairs.dropped;
  if (!has_begun()) record_prefill(outputs);
  if (outputs.logits.empty()) return;
  count_pass(0, 0);
  if (tokens_left() > 0) return sample_token(outputs.logits);
  held_logits_.assign(outputs.logits.begin(), outputs.logits.end());
  pause();
}

void GenerateJob::resume(int tokens) {
  started_ += base::Clock::now() - paused_;
  paused_ = base::Clock::now();
  const int written = static_cast<int>(result_.tokens.size());
  pause_at_ = written + std::min(tokens, max_tokens_ - written);
  done = false;
}

void GenerateJob::pause() {
  paused_ = base::Clock::now();
  done = true;
}

void GenerateJob::use_held_logits(std::optional<Token> forced) {
  if (forced && grammar_ && !grammar_->try_token(*forced))
    fail(ErrorKind::invalid_argument, "the constraint does not allow token {} here; force another", *forced);
  append_token(forced ? sampler_.dictate(held_logits_, *forced) : choose_token(held_logits_), held_logits_);
  held_logits_.clear();
}

void GenerateJob::record_prefill(const Outputs& outputs) {
  computed_prompt_tokens_ +=
      static_cast<int>(std::ranges::count(outputs.rows, false, &backend::Row::read_only));
  result_.replayed_tokens = replayed_rows;
  result_.cached_tokens = std::max(outputs.stored - computed_prompt_tokens_ - replayed_rows, 0);
  // The samples of a prompt share its prefill.
  if (sample_ == 0) pieces_.push_prefill(outputs.stored, result_.cached_tokens);
}

void GenerateJob::count_pass(int proposed, int accepted) {
  ++result_.draft.target_passes;
  result_.draft.proposed += proposed;
  result_.draft.accepted += accepted;
}

sampling::SampledToken GenerateJob::choose_token(std::span<const float> logits) {
  const std::optional<Token> due = decoder_.text().is_thinking() ? thinking_.due_token() : std::nullopt;
  if (due && (!grammar_ || grammar_->try_token(*due))) return sampler_.dictate(logits, *due);
  return grammar_ ? grammar_->sample(sampler_, logits, sequence.size())
                  : sampler_.next(logits, sequence.size());
}

void GenerateJob::append_token(const sampling::SampledToken& choice, std::span<const float> logits) {
  if (decoder_.text().is_thinking()) thinking_.count(choice.token);
  add_alternatives(logits, choice.softmax, options_.top_logprobs, result_.alternatives);

  const double elapsed_ms = base::milliseconds_since(started_);
  if (!has_begun()) result_.prefill_ms = elapsed_ms;
  result_.decode_ms = elapsed_ms - result_.prefill_ms;
  sequence.tokens.push_back(choice.token);
  result_.tokens.push_back(choice.token);
  result_.logprobs.push_back(choice.logprob);

  const std::size_t text_begin = decoder_.text().sendable().size();
  const bool is_end = std::ranges::count(ending_tokens_, choice.token) > 0;
  if (is_end || decoder_.add(choice.token)) {
    finish(FinishReason::stop);
  } else if (std::ssize(result_.tokens) == max_tokens_) {
    finish(FinishReason::length);
  } else if (tokens_left() == 0) {
    pause();
  }
  pieces_.push({.sample = sample_,
                .token = choice.token,
                .logprob = choice.logprob,
                .text = decoder_.text().sendable().substr(text_begin),
                .alternatives = std::span(result_.alternatives).last(options_.top_logprobs),
                .is_end = is_end});
}

void GenerateJob::finish(FinishReason reason) {
  decoder_.finish();
  result_.finish_reason = reason;
  done = has_finished_ = true;
}

const Generation& GenerateJob::result() {
  // Text that was held back for a possible stop string goes into the result, though no piece carries it.
  if (!has_finished_) finish(FinishReason::cancelled);
  result_.text = decoder_.text().sendable();
  result_.stop_string = decoder_.text().stop();
  result_.density = static_cast<float>(prefill_pairs_.density());
  return result_;
}

}  // namespace octavo::engine
