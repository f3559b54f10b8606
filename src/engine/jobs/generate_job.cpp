#include "engine/jobs/generate_job.h"

#include "base/fail.h"
#include "engine/jobs/alternatives.h"

namespace octavo::engine {
namespace {

constexpr int kReservedTokens = 1 << 16;  // Only a longer answer allocates while it decodes.
constexpr std::size_t kReservedBytesPerToken = 16;

const GenerateOptions& checked(const GenerateOptions& options, int vocabulary_size) {
  if (options.max_tokens && *options.max_tokens < 1)
    fail(ErrorKind::invalid_argument, "max_tokens is {}, but must be at least 1", *options.max_tokens);
  check_top_logprobs(options.top_logprobs, vocabulary_size);
  return options;
}

sampling::Parameters sampling_parameters(const GenerateJob::Request& request) {
  sampling::Parameters defaults = request.vocabulary.default_sampling;
  defaults.seed = request.default_seed;
  return sampling::resolve(request.options.sampling, defaults);
}

// The model's barred tokens get the lowest bias, unless the caller gives them another.
std::map<Token, float> logit_bias(const GenerateJob::Request& request) {
  std::map<Token, float> bias = request.options.logit_bias;
  for (const Token token : request.vocabulary.barred_tokens) bias.emplace(token, -sampling::kMaxLogitBias);
  return bias;
}

std::function<bool(Token)> dry_breakers(const GenerateJob::Request& request) {
  if (sampling_parameters(request).dry.multiplier == 0) return {};
  std::vector<std::string> breakers =
      request.options.dry_sequence_breakers.value_or(std::vector<std::string>{"\n", ":", "\"", "*"});
  std::erase(breakers, "");
  return [breakers, &vocabulary = request.vocabulary](Token token) {
    const std::string_view text = vocabulary.bytes(token);
    return std::ranges::any_of(breakers, [&](const std::string& one) { return text.find(one) != text.npos; });
  };
}

}  // namespace

GenerateJob::GenerateJob(const Request& request)
    : Job(request.sequence),
      options_(checked(request.options, request.vocabulary.size)),
      vocabulary_(request.vocabulary),
      sample_(request.sample),
      max_length_(request.max_length),
      max_tokens_(std::min(options_.max_tokens.value_or(vocabulary_.default_max_tokens.value_or(max_length_)),
                           max_length_ - sequence.size())),
      sampler_(sampling_parameters(request), sample_, vocabulary_.size, sequence.tokens, logit_bias(request),
               dry_breakers(request)),
      decoder_(options_, vocabulary_, sequence.tokens,
               std::min(max_tokens_, kReservedTokens) * kReservedBytesPerToken),
      thinking_(options_, vocabulary_),
      pieces_(options_, sequence.size()) {
  if (request.grammar != nullptr) grammar_.emplace(*request.grammar);
  const int reserved = std::min(max_tokens_, kReservedTokens);
  result_.prompt_tokens = sequence.size();
  result_.seed = sampling_parameters(request).seed;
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
  sample_token(outputs.logits);
  count_pass(0, 0);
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

void GenerateJob::sample_token(std::span<const float> logits) {
  const sampling::SampledToken choice = choose_token(logits);
  if (decoder_.text().is_thinking()) thinking_.count(choice.token);
  add_alternatives(logits, choice.softmax, options_.top_logprobs, result_.alternatives);

  const double elapsed_ms = base::milliseconds_since(started_);
  if (!has_begun()) result_.prefill_ms = elapsed_ms;
  result_.decode_ms = elapsed_ms - result_.prefill_ms;
  sequence.tokens.push_back(choice.token);
  result_.tokens.push_back(choice.token);
  result_.logprobs.push_back(choice.logprob);

  const std::size_t text_begin = decoder_.text().sendable().size();
  const bool is_end =
      !options_.ignore_end_tokens && std::ranges::count(vocabulary_.end_tokens, choice.token) > 0;
  if (is_end || decoder_.add(choice.token)) {
    finish(FinishReason::stop);
  } else if (tokens_left() == 0) {
    finish(FinishReason::length);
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
  done = true;
}

Generation GenerateJob::take_result() {
  // Text that was held back for a possible stop string goes into the result, though no piece carries it.
  if (!done) finish(FinishReason::cancelled);
  result_.text = decoder_.text().sendable();
  result_.stop_string = decoder_.text().stop();
  result_.density = static_cast<float>(prefill_pairs_.density());
  return std::move(result_);
}

}  // namespace octavo::engine
