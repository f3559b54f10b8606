#include "engine/jobs/generate_job.h"

#include "base/fail.h"
#include "sampling/likeliest.h"

namespace octavo::engine {
namespace {

constexpr int kReservedTokens = 1 << 16;  // a longer answer grows its buffers now and then
constexpr std::size_t kReservedBytesPerToken = 16;

int allowed_tokens(const GenerateOptions& options, int room) {
  if (options.max_tokens && *options.max_tokens < 1) {
    fail(ErrorKind::invalid_argument, "max_tokens is {}, but must be at least 1", *options.max_tokens);
  }
  return std::min(options.max_tokens.value_or(room), room);
}

}  // namespace

GenerateJob::GenerateJob(const Request& request)
    : Job(request.track),
      options_(request.options),
      vocabulary_(request.vocabulary),
      sample_(request.sample),
      most_tokens_(request.most_tokens),
      max_tokens_(allowed_tokens(options_, most_tokens_ - track.size())),
      sampler_(sampling::resolve(options_.sampling, vocabulary_.default_sampling), sample_, vocabulary_.size,
               track.tokens, options_.logit_bias),
      text_(options_.stop, std::min(max_tokens_, kReservedTokens) * kReservedBytesPerToken) {
  if (const int most = std::min(GenerateOptions::kMaxTopLogprobs, vocabulary_.size);
      options_.top_logprobs < 0 || options_.top_logprobs > most) {
    fail(ErrorKind::invalid_argument, "top_logprobs is {}, but must be from 0 to {}", options_.top_logprobs,
         most);
  }
  if (request.grammar != nullptr) grammar_.emplace(*request.grammar);
  const int reserved = std::min(max_tokens_, kReservedTokens);
  result_.prompt_tokens = track.size();
  result_.tokens.reserve(reserved);
  result_.logprobs.reserve(reserved);
  result_.alternatives.reserve(reserved * options_.top_logprobs);
  new_alternatives_.reserve(64 * options_.top_logprobs);
  text_ends_.reserve(reserved);
  track.tokens.reserve(track.size() + reserved);
  new_pieces_.reserve(64);
  new_text_.reserve(1024);
}

Job::Demand GenerateJob::demand() const {
  const bool decoding = !result_.tokens.empty() && track.stored >= track.size() - 1;
  return plain_demand(track.size() - 1, decoding ? backend::Stage::generate : backend::Stage::prefill);
}

void GenerateJob::describe(int past, std::span<backend::Row> rows) const {
  describe_plain(past, rows);
  rows.back().wants_logits = rows.back().position == track.size() - 1;
}

void GenerateJob::take(const Outputs& outputs) {
  if (!has_begun()) {
    computed_ += static_cast<int>(std::ranges::count(outputs.rows, false, &backend::Row::read_only));
    result_.cached_tokens = std::max(track.stored - computed_, 0);
  }
  if (outputs.logits.empty()) return;
  emit(outputs.logits);
  count_pass(0, 0);
}

void GenerateJob::count_pass(int proposed, int accepted) {
  ++result_.draft.target_passes;
  result_.draft.proposed += proposed;
  result_.draft.accepted += accepted;
}

void GenerateJob::emit(std::span<const float> logits) {
  const bool is_first = !has_begun();
  const sampling::Choice choice =
      sampler_.next(logits, track.size(), grammar_ ? grammar_->allowed() : sampling::TokenMask());
  if (grammar_) grammar_->advance(choice.token);
  if (options_.top_logprobs > 0) note_alternatives(logits, choice.softmax);
  track.tokens.push_back(choice.token);
  result_.tokens.push_back(choice.token);
  result_.logprobs.push_back(choice.logprob);
  const double elapsed = base::milliseconds_since(started_);
  if (is_first) result_.prefill_ms = elapsed;
  result_.decode_ms = elapsed - result_.prefill_ms;

  got_end_token_ =
      !options_.ignore_end_tokens && std::ranges::count(vocabulary_.end_tokens, choice.token) > 0;
  if (got_end_token_ || text_.add(vocabulary_.bytes(choice.token))) {
    finish(FinishReason::stop);
  } else if (std::ssize(result_.tokens) == max_tokens_) {
    finish(FinishReason::length);
  }
  text_ends_.push_back(text_.settled().size());
}

void GenerateJob::note_alternatives(std::span<const float> logits, const sampling::LogSoftmax& softmax) {
  const auto best = sampling::likeliest<GenerateOptions::kMaxTopLogprobs>(logits);
  for (const Token token : std::span(best).first(options_.top_logprobs))
    result_.alternatives.push_back({token, softmax.of(logits[token])});
}

// Text that is still held goes into the result, though no piece is left to carry it.
void GenerateJob::poll() {
  if (options_.cancel.stop_requested()) finish(FinishReason::cancelled);
}

void GenerateJob::finish(FinishReason reason) {
  text_.finish();
  result_.finish_reason = reason;
  done = true;
}

void GenerateJob::collect_news() {
  const int prefilled = result_.tokens.empty() ? track.stored : result_.prompt_tokens;
  prefill_is_news_ = prefilled > reported_prefill_;
  reported_prefill_ = std::max(reported_prefill_, prefilled);

  new_pieces_.clear();
  const std::size_t base = reported_tokens_ > 0 ? text_ends_[reported_tokens_ - 1] : 0;
  new_text_ = text_.settled().substr(base);
  const std::ptrdiff_t top = options_.top_logprobs;
  new_alternatives_.assign(result_.alternatives.begin() + top * static_cast<std::ptrdiff_t>(reported_tokens_),
                           result_.alternatives.end());
  for (std::size_t begin = base; reported_tokens_ < text_ends_.size();
       begin = text_ends_[reported_tokens_++]) {
    new_pieces_.push_back(
        {sample_, result_.tokens[reported_tokens_], result_.logprobs[reported_tokens_],
         std::string_view(new_text_).substr(begin - base, text_ends_[reported_tokens_] - begin),
         std::span(new_alternatives_).subspan(top * new_pieces_.size(), top),
         got_end_token_ && reported_tokens_ + 1 == text_ends_.size()});
  }
}

void GenerateJob::report_news() const {
  if (prefill_is_news_ && sample_ == 0 && options_.on_prefill)
    options_.on_prefill(reported_prefill_, result_.prompt_tokens);
  if (!options_.on_piece) return;
  for (const Piece& piece : new_pieces_) options_.on_piece(piece);
}

Generation GenerateJob::result() {
  result_.text = text_.settled();
  result_.stop_string = text_.stop();
  result_.density = static_cast<float>(pairs.density());
  return std::move(result_);
}

}  // namespace octavo::engine
