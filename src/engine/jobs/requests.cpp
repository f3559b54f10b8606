#include "engine/jobs/requests.h"

#include <deque>

#include "base/fail.h"
#include "engine/jobs/alternatives.h"
#include "engine/jobs/forward_jobs.h"
#include "engine/storage/disk_cache.h"

namespace octavo::engine {
namespace {

constexpr int kMaxSamples = 1024;

cache::Salt salt_of(const GenerateOptions& options, int prompt_tokens, int page_tokens) {
  if (options.shared_tokens < 0 || options.shared_tokens > prompt_tokens) {
    fail(ErrorKind::invalid_argument, "shared_tokens is {}, but must be from 0 to the prompt's {} tokens",
         options.shared_tokens, prompt_tokens);
  }
  if (options.retention == Retention::none) return cache::unique_salt();
  // The page in which the shared tokens end holds the caller's own too.
  return cache::make_salt(options.cache_salt, options.caller, options.shared_tokens / page_tokens);
}

// What a request's KV depends on beside its tokens, and who may reuse it.
class RequestContext {
 public:
  RequestContext(Runtime& runtime, std::span<const Token> prompt, const GenerateOptions& options)
      : page_tokens_(runtime.layout().page_tokens),
        salt_(salt_of(options, static_cast<int>(prompt.size()), page_tokens_)),
        adapter_(runtime.adapters().find(options.adapter)),
        may_go_to_disk_(options.retention == Retention::disk) {
    if (!options.pictures.empty()) {
      std::optional<base::Digest> owner;
      if (options.retention != Retention::none)
        owner = salt_.of_page(salt_.shared_pages - (options.caller.empty() ? 1 : 0));
      pictures_.emplace(runtime.vision(), runtime.spec(), prompt, options.pictures, owner);
    }
    if (!options.adapter.empty()) salt_.add(0, base::to_hex(runtime.adapters().digests[adapter_]));
  }

  const PromptPictures* pictures() const { return pictures_ ? &*pictures_ : nullptr; }

  void apply_to(cache::KvSequence& sequence) const {
    sequence.salt = salt_;
    sequence.adapter = adapter_;
    sequence.may_go_to_disk = may_go_to_disk_;
    if (pictures_) pictures_->mark(sequence, page_tokens_);
  }

 private:
  int page_tokens_;
  cache::Salt salt_;
  int adapter_;
  bool may_go_to_disk_;
  std::optional<PromptPictures> pictures_;
};

}  // namespace

std::vector<Generation> generate_on(std::span<const SequenceHandle* const> handles,
                                    const GenerateOptions& options, const PromptPictures* pictures) {
  Runtime& runtime = handles.front()->runtime();
  const std::size_t prompt_tokens = handles.front()->sequence().tokens.size();
  if (prompt_tokens == 0) fail(ErrorKind::invalid_input, "the prompt is empty; give some text to continue");
  runtime.check_prompt(prompt_tokens);
  if (runtime.pooling().lacks_head)
    fail(ErrorKind::invalid_input,
         "this model gives embeddings and cannot write; load a language model for that");
  const std::optional<sampling::Grammar> grammar = runtime.compile_grammar(options);
  const std::uint64_t seed = runtime.draw_seed();

  std::vector<std::unique_ptr<GenerateJob>> jobs;
  std::vector<Job*> pointers;
  for (const SequenceHandle* handle : handles) {
    runtime.plan_attention(handle->sequence(), options.dense);
    jobs.push_back(runtime.make_generate_job({.sequence = handle->sequence(),
                                              .options = options,
                                              .vocabulary = runtime.vocabulary(),
                                              .sample = static_cast<int>(jobs.size()),
                                              .max_length = runtime.max_length(),
                                              .grammar = grammar ? &*grammar : nullptr,
                                              .default_seed = seed}));
    jobs.back()->pictures = pictures;
    pointers.push_back(jobs.back().get());
  }
  read_disk_cache(*handles.front(), options.cancel);
  runtime.steps().run(pointers, options.cancel,
                      [&] { std::ranges::for_each(jobs, &GenerateJob::deliver_pieces); });

  std::vector<Generation> results(jobs.size());
  std::ranges::transform(jobs, results.begin(), &GenerateJob::take_result);
  for (const SequenceHandle* handle : handles) write_disk_cache(*handle, handle->sequence().size());
  return results;
}

std::vector<Generation> generate_many(const std::shared_ptr<Runtime>& runtime, std::span<const Token> prompt,
                                      int samples, const GenerateOptions& options) {
  if (samples < 1 || samples > kMaxSamples) {
    fail(ErrorKind::invalid_argument, "{} samples are asked for, but it must be from 1 to {}", samples,
         kMaxSamples);
  }
  runtime->check_is_decoder();
  runtime->check_tokens(prompt);
  runtime->check_prompt(prompt.size());  // Before each sample gets a copy of it.
  const RequestContext context(*runtime, prompt, options);
  std::deque<SequenceHandle> handles;
  std::vector<const SequenceHandle*> pointers;
  for (int sample = 0; sample < samples; ++sample) {
    pointers.push_back(&handles.emplace_back(runtime));
    handles.back().sequence().tokens.assign(prompt.begin(), prompt.end());
    context.apply_to(handles.back().sequence());
  }
  return generate_on(pointers, options, context.pictures());
}

Scores score(const std::shared_ptr<Runtime>& runtime, std::span<const Token> tokens, int first,
             const GenerateOptions& options) {
  if (first < 1 || first > std::ssize(tokens)) {
    fail(ErrorKind::invalid_argument, "scoring starts at token {}, but must start from 1 to {}", first,
         tokens.size());
  }
  runtime->check_is_decoder();
  runtime->check_tokens(tokens);
  runtime->check_length(tokens.size(), "the text");
  check_top_logprobs(options.top_logprobs, runtime->vocabulary().size);
  if (first == std::ssize(tokens)) return {};
  const SequenceHandle handle(runtime);
  cache::KvSequence& sequence = handle.sequence();
  sequence.tokens.assign(tokens.begin(), tokens.end() - 1);
  const RequestContext context(*runtime, tokens, options);
  context.apply_to(sequence);
  runtime->plan_attention(sequence, options.dense);
  ScoreJob job(sequence, tokens.subspan(first), options.top_logprobs);
  job.pictures = context.pictures();
  read_disk_cache(handle, options.cancel);
  runtime->steps().run(std::array<Job*, 1>{&job}, options.cancel);
  write_disk_cache(handle, sequence.size());
  return std::move(job.scores);
}

}  // namespace octavo::engine
