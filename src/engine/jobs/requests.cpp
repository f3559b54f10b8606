#include "engine/jobs/requests.h"

#include <deque>
#include <numeric>

#include "base/fail.h"
#include "engine/jobs/alternatives.h"
#include "engine/jobs/forward_jobs.h"
#include "engine/jobs/request_context.h"
#include "engine/storage/disk_cache.h"

namespace octavo::engine {
namespace {

constexpr int kMaxSamples = 1024;

// The answers of one call, which run together.
class Answers {
 public:
  Answers(Runtime& runtime, const GenerateOptions& options)
      : runtime_(runtime), cancel_(options.cancel), grammar_(runtime.compile_grammar(options)) {}

  void add(const SequenceHandle& handle, const GenerateOptions& options, const AnswerSource& source) {
    jobs_.push_back(make_answer_job(handle, options, grammar_, source));
    handles_.push_back(&handle);
    if (source.sample == 0) read_disk_cache(handle, cancel_);
  }

  std::vector<Generation> run() {
    std::vector<Job*> pointers(jobs_.size());
    std::ranges::transform(jobs_, pointers.begin(), [](const auto& job) { return job.get(); });
    runtime_.steps().run(pointers, cancel_,
                         [&] { std::ranges::for_each(jobs_, &GenerateJob::deliver_pieces); });
    std::vector<Generation> results(jobs_.size());
    std::ranges::transform(jobs_, results.begin(), &GenerateJob::result);
    for (const SequenceHandle* handle : handles_) write_disk_cache(*handle, handle->sequence().size());
    return results;
  }

 private:
  Runtime& runtime_;
  std::stop_token cancel_;
  std::optional<sampling::Grammar> grammar_;
  std::vector<std::unique_ptr<GenerateJob>> jobs_;
  std::vector<const SequenceHandle*> handles_;
};

// Gives each prompt of a batch options of its own, whose callbacks report on the whole batch.
class BatchCallbacks {
 public:
  BatchCallbacks(const GenerateOptions& options, std::span<const std::vector<Token>> prompts)
      : options_(options), prefilled_(prompts.size()) {
    for (const std::vector<Token>& prompt : prompts) total_ += static_cast<int>(prompt.size());
  }

  const GenerateOptions& options_for(int index) {
    GenerateOptions& own = each_.emplace_back(options_);
    if (options_.on_piece) {
      own.on_piece = [this, index](Piece piece) {
        piece.sample = index;
        options_.on_piece(piece);
      };
    }
    if (options_.on_prefill) {
      own.on_prefill = [this, index](int done, int /*total*/) {
        prefilled_[index] = done;
        options_.on_prefill(std::accumulate(prefilled_.begin(), prefilled_.end(), 0), total_);
      };
    }
    return own;
  }

 private:
  const GenerateOptions& options_;
  std::deque<GenerateOptions> each_;
  std::vector<int> prefilled_;
  int total_ = 0;
};

}  // namespace

void check_can_answer(const Runtime& runtime, std::span<const Token> prompt) {
  runtime.check_has_logits();
  if (prompt.empty()) fail(ErrorKind::invalid_input, "the prompt is empty; give some text to continue");
  runtime.check_tokens(prompt);
  runtime.check_prompt(prompt.size());
}

std::unique_ptr<GenerateJob> make_answer_job(const SequenceHandle& handle, const GenerateOptions& options,
                                             const std::optional<sampling::Grammar>& grammar,
                                             const AnswerSource& source) {
  Runtime& runtime = handle.runtime();
  runtime.plan_attention(handle.sequence(), options.dense);
  std::unique_ptr<GenerateJob> job = runtime.make_generate_job({.sequence = handle.sequence(),
                                                                .options = options,
                                                                .vocabulary = runtime.vocabulary(),
                                                                .sample = source.sample,
                                                                .max_length = runtime.max_length(),
                                                                .grammar = grammar ? &*grammar : nullptr,
                                                                .default_seed = source.default_seed});
  job->pictures = source.pictures;
  return job;
}

Generation generate_on(const SequenceHandle& handle, const GenerateOptions& options) {
  Runtime& runtime = handle.runtime();
  check_can_answer(runtime, handle.sequence().tokens);
  Answers answers(runtime, options);
  answers.add(handle, options, {runtime.draw_seed()});
  return std::move(answers.run().front());
}

std::vector<Generation> generate_many(const std::shared_ptr<Runtime>& runtime, std::span<const Token> prompt,
                                      int samples, const GenerateOptions& options) {
  if (samples < 1 || samples > kMaxSamples) {
    fail(ErrorKind::invalid_argument, "{} samples are asked for, but it must be from 1 to {}", samples,
         kMaxSamples);
  }
  check_can_answer(*runtime, prompt);
  const RequestContext context(*runtime, prompt, options);
  const std::uint64_t seed = runtime->draw_seed();
  std::deque<SequenceHandle> handles;
  Answers answers(*runtime, options);
  for (int sample = 0; sample < samples; ++sample) {
    context.start(handles.emplace_back(runtime), prompt);
    answers.add(handles.back(), options, {seed, context.pictures(), sample});
  }
  return answers.run();
}

std::vector<Generation> generate_batch(const std::shared_ptr<Runtime>& runtime,
                                       std::span<const std::vector<Token>> prompts,
                                       const GenerateOptions& options) {
  if (std::ssize(prompts) > kMaxSamples) {
    fail(ErrorKind::invalid_argument, "a batch has {} prompts, and the limit is {}; divide it",
         prompts.size(), kMaxSamples);
  }
  if (!options.pictures.empty() || options.on_cached)
    fail(ErrorKind::invalid_argument, "a batch takes no pictures and no on_cached; use Engine::generate");
  for (const std::vector<Token>& prompt : prompts) check_can_answer(*runtime, prompt);
  if (prompts.empty()) return {};
  BatchCallbacks callbacks(options, prompts);
  std::deque<SequenceHandle> handles;
  Answers answers(*runtime, options);
  for (int index = 0; index < std::ssize(prompts); ++index) {
    RequestContext(*runtime, prompts[index], options).start(handles.emplace_back(runtime), prompts[index]);
    answers.add(handles.back(), callbacks.options_for(index), {runtime->draw_seed()});
  }
  return answers.run();
}

Scores score(const std::shared_ptr<Runtime>& runtime, std::span<const Token> tokens, int first,
             const GenerateOptions& options) {
  if (first < 1 || first > std::ssize(tokens)) {
    fail(ErrorKind::invalid_argument, "scoring starts at token {}, but must start from 1 to {}", first,
         tokens.size());
  }
  runtime->check_has_logits();
  runtime->check_tokens(tokens);
  runtime->check_length(tokens.size(), "the text");
  check_top_logprobs(options.top_logprobs, runtime->vocabulary().size);
  if (first == std::ssize(tokens)) return {};
  const SequenceHandle handle(runtime);
  cache::KvSequence& sequence = handle.sequence();
  const RequestContext context(*runtime, tokens, options);
  context.start(handle, tokens.first(tokens.size() - 1));
  runtime->plan_attention(sequence, options.dense);
  ScoreJob job(sequence, tokens.subspan(first), options.top_logprobs);
  job.pictures = context.pictures();
  read_disk_cache(handle, options.cancel);
  runtime->steps().run(std::array<Job*, 1>{&job}, options.cancel);
  write_disk_cache(handle, sequence.size());
  return std::move(job.scores);
}

}  // namespace octavo::engine
