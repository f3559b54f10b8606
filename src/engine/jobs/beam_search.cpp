#include "engine/jobs/beam_search.h"

#include <cmath>
#include <deque>

#include "base/fail.h"
#include "base/math.h"
#include "engine/jobs/answer_settings.h"
#include "engine/jobs/forward_jobs.h"
#include "engine/jobs/paused_answer.h"
#include "engine/jobs/requests.h"

namespace octavo::engine {
namespace {

void check_beam_options(const BeamOptions& beams, const GenerateOptions& options) {
  if (beams.beams < 1 || beams.beams > BeamOptions::kMaxBeams) {
    fail(ErrorKind::invalid_argument, "beams is {}, but must be from 1 to {}", beams.beams,
         BeamOptions::kMaxBeams);
  }
  if (!(std::abs(beams.length_penalty) <= 10))
    fail(ErrorKind::invalid_argument, "length_penalty is {}, but must be from -10 to 10",
         beams.length_penalty);
  const Sampling& sampling = options.sampling;
  std::vector<std::string_view> unused = constraints_in(options);
  for (const auto& [name, is_given] : {std::pair("temperature", sampling.temperature > 0),
                                       {"top_k", sampling.top_k > 0},
                                       {"top_p", sampling.top_p.value_or(1) < 1},
                                       {"min_p", sampling.min_p > 0},
                                       {"typical_p", sampling.typical_p.value_or(1) < 1},
                                       {"xtc_probability", sampling.xtc_probability > 0},
                                       {"top_logprobs", options.top_logprobs != 0},
                                       {"thinking_budget", options.thinking_budget.has_value()},
                                       {"on_piece", options.on_piece != nullptr}}) {
    if (is_given) unused.emplace_back(name);
  }
  if (!unused.empty())
    fail(ErrorKind::invalid_argument, "a beam search takes no {}; leave it out", unused[0]);
}

struct Beam {
  sampling::Sampler sampler;  // It only applies the penalties.
  AnswerDecoder decoder;
  Generation answer;
  float total = 0;  // Of the log-probabilities, after the penalties.
  std::shared_ptr<SequenceHandle> handle;
  std::vector<float> logits;
};

struct Continuation {
  float total;
  int beam;
  Token token;
  float logprob;
};

// Ties go to the earlier beam, and then to the lower token.
bool is_better(const Continuation& a, const Continuation& b) {
  return std::tuple(b.total, a.beam, a.token) < std::tuple(a.total, b.beam, b.token);
}

// It follows transformers' rules, so that it finds the same sequences.
class BeamSearch {
 public:
  BeamSearch(const std::shared_ptr<Runtime>& runtime, std::span<const Token> prompt, const BeamOptions& beams,
             const GenerateOptions& options)
      : runtime_(runtime),
        beams_(beams),
        options_(options),
        ending_tokens_(ending_tokens(options, runtime->vocabulary())),
        max_tokens_(answer_limit(options, runtime->vocabulary(),
                                 runtime->max_length() - static_cast<int>(prompt.size()))),
        prefill_(runtime, prompt, options) {
    running_.push_back({make_sampler(options, runtime->vocabulary(), prompt, 0, 0),
                        AnswerDecoder(options, runtime->vocabulary(), prompt, 0)});
  }

  std::vector<Generation> run() {
    const auto started = base::Clock::now();
    start();
    const double prefill_ms = base::milliseconds_since(started);
    while (!options_.cancel.stop_requested()) {
      extend();
      if (running_.empty() || !can_improve()) break;
      compute_logits();
    }
    if (options_.cancel.stop_requested()) {
      for (Beam& beam : running_) keep_finished(beam, FinishReason::cancelled);
    }
    const double decode_ms = base::milliseconds_since(started) - prefill_ms;
    for (Generation& answer : finished_) {
      answer.prefill_ms = prefill_ms;
      answer.decode_ms = decode_ms;
    }
    return std::move(finished_);
  }

 private:
  std::shared_ptr<SequenceHandle> fork(const SequenceHandle& parent) const {
    auto child = std::make_shared<SequenceHandle>(runtime_);
    runtime_->lock().cache.fork(parent.sequence(), child->sequence());
    return child;
  }

  void start() {
    prefill_.run(0);
    Beam& root = running_.front();
    root.logits.assign(prefill_.job().held_logits().begin(), prefill_.job().held_logits().end());
    root.answer = prefill_.finish();
    root.handle = fork(prefill_.handle());
  }

  void compute_logits() {
    std::deque<AppendJob> jobs;
    std::vector<Job*> pointers;
    for (const Beam& beam : running_) {
      pointers.push_back(&jobs.emplace_back(beam.handle->sequence(), std::span<const int>(), 0));
      jobs.back().pictures = prefill_.job().pictures;
    }
    runtime_->steps().run(pointers, options_.cancel);
    for (std::size_t i = 0; i < jobs.size(); ++i) running_[i].logits = std::move(jobs[i].logits);
  }

  // Enough of the best to fill the beams, even if each beam's ending tokens are among them.
  std::vector<Continuation> best_continuations() {
    const std::size_t count = std::max<std::size_t>(2, 1 + ending_tokens_.size()) * beams_.beams;
    std::vector<Continuation> best;
    for (int index = 0; index < std::ssize(running_); ++index) {
      Beam& beam = running_[index];
      const sampling::LogSoftmax softmax(beam.logits);
      for (float& logit : beam.logits) logit = softmax.logprob(logit);
      const std::span<const float> scores = beam.sampler.adjust(beam.logits);
      for (Token token = 0; token < std::ssize(scores); ++token) {
        const Continuation next{beam.total + scores[token], index, token, beam.logits[token]};
        if (scores[token] <= sampling::kBannedLogit ||
            (best.size() == count && !is_better(next, best.back())))
          continue;
        best.insert(std::upper_bound(best.begin(), best.end(), next, is_better), next);
        best.resize(std::min(best.size(), count));
      }
    }
    return best;
  }

  void extend() {
    std::deque<Beam> next;
    int rank = 0;
    for (const Continuation& continuation : best_continuations()) {
      const bool may_finish = rank++ < beams_.beams;
      const Beam& parent = running_[continuation.beam];
      Beam child{parent.sampler, parent.decoder, parent.answer, continuation.total};
      child.answer.tokens.push_back(continuation.token);
      child.answer.logprobs.push_back(continuation.logprob);
      const bool stops =
          std::ranges::count(ending_tokens_, continuation.token) > 0 || child.decoder.add(continuation.token);
      if (stops || std::ssize(child.answer.tokens) == max_tokens_) {
        if (may_finish) keep_finished(child, stops ? FinishReason::stop : FinishReason::length);
        continue;
      }
      child.sampler.accept(continuation.token);
      child.handle = fork(*parent.handle);
      child.handle->sequence().tokens.push_back(continuation.token);
      next.push_back(std::move(child));
      if (std::ssize(next) == beams_.beams) break;
    }
    running_ = std::move(next);
  }

  float score_of(float total, std::size_t length) const {
    return total / static_cast<float>(
                       base::math::pow(std::max(static_cast<double>(length), 1.0), beams_.length_penalty));
  }

  void keep_finished(Beam& beam, FinishReason reason) {
    beam.decoder.finish();
    Generation& answer = beam.answer;
    answer.text = beam.decoder.text().sendable();
    answer.stop_string = beam.decoder.text().stop();
    answer.finish_reason = reason;
    answer.score = score_of(beam.total, answer.tokens.size());
    const auto place = std::ranges::upper_bound(finished_, answer.score, std::greater(), &Generation::score);
    finished_.insert(place, std::move(answer));
    finished_.resize(std::min<std::size_t>(finished_.size(), beams_.beams));
  }

  bool can_improve() const {
    using Stopping = BeamOptions::Stopping;
    if (std::ssize(finished_) < beams_.beams) return true;
    if (beams_.stopping == Stopping::early) return false;
    const Beam& best = running_.front();
    const bool gains_by_length = beams_.stopping == Stopping::never && beams_.length_penalty > 0;
    return score_of(best.total, gains_by_length ? max_tokens_ : best.answer.tokens.size()) >
           finished_.back().score;
  }

  std::shared_ptr<Runtime> runtime_;
  BeamOptions beams_;
  const GenerateOptions& options_;
  std::vector<Token> ending_tokens_;
  int max_tokens_;
  PausedAnswer prefill_;
  std::deque<Beam> running_;          // The best comes first.
  std::vector<Generation> finished_;  // Likewise.
};

}  // namespace

std::vector<Generation> beam_search(const std::shared_ptr<Runtime>& runtime, std::span<const Token> prompt,
                                    const BeamOptions& beams, const GenerateOptions& options) {
  check_beam_options(beams, options);
  check_can_answer(*runtime, prompt);
  return BeamSearch(runtime, prompt, beams, options).run();
}

}  // namespace octavo::engine
