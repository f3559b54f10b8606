#include "engine/runtime.h"

#include "base/fail.h"
#include "base/os/memory.h"
#include "engine/jobs/answer_settings.h"
#include "engine/jobs/requests.h"
#include "engine/speculation/speculating_job.h"

namespace octavo::engine {
namespace {

cache::WindowPages::Limits window_limits(const CacheSizes& sizes, backend::Backend& backend) {
  if (sizes.window_pages >= sizes.pages) return {};
  return {sizes.window, sizes.window_pages, [&backend](cache::PageId page) { backend.discard_window(page); }};
}

std::unique_ptr<ModelPass> make_forward_pass(const Runtime::Parts& parts) {
  if (parts.head) return parts.head->make_pass(*parts.backend, parts.spec.hidden_size);
  return std::make_unique<ModelPass>(*parts.backend);
}

}  // namespace

Runtime::Runtime(Parts parts, const Settings& settings)
    : parts_(std::move(parts)),
      context_(settings.context.value_or(spec().context)),
      max_prompt_(settings.max_prompt),
      min_response_(settings.min_response),
      sparse_(settings.sparse_prompts),
      sizes_(layout(), settings, context_),
      books_(
          sizes_.pages, layout().page_tokens,
          [this](std::span<const cache::SlotCopy> copies) { parts_.backend->copy_slots(copies); },
          window_limits(sizes_, *parts_.backend), sizes_.states, settings.prefill.chunk,
          settings.generate.chunk, vocabulary().end_tokens),
      steps_(books_, *parts_.backend, make_forward_pass(parts_), spec().vocabulary_size, spec().hidden_size,
             parts_.between_steps),
      speculation_{parts_.make_drafter, draft::Tuner(settings.draft_shape)} {
  parts_.backend->reserve_pages(sizes_.pages);
  parts_.backend->reserve_states(sizes_.states);
  if ((max_prompt_ || min_response_ > 1) && max_prompt_.value_or(1) + min_response_ > max_length()) {
    fail(ErrorKind::invalid_argument,
         "max_prompt_len and min_response_len need {} tokens, but a sequence holds {}; lower them, or raise "
         "{}",
         max_prompt_.value_or(1) + min_response_, max_length(),
         context_ == max_length() ? "context" : "cache_memory");
  }
  if (context_ > spec().context) {
    warn(fmt::format("context is {}, but the model was made for {} tokens; it will do poorly past that",
                     context_, spec().context));
  }
  if (!settings.disk_cache.empty()) {
    disk_ = std::make_unique<cache::DiskStore>(settings.disk_cache, settings.disk_cache_size, identity(),
                                               layout().page_tokens);
  }
}

Sequence Runtime::sequence() {
  if (spec().is_encoder()) check_has_logits();  // A decoder without its LM head still has features.
  return Sequence(shared_from_this());
}

Generator Runtime::generator(std::span<const Token> prompt, GenerateOptions options) {
  check_can_answer(*this, prompt);
  return {shared_from_this(), prompt, std::move(options)};
}

void Runtime::check_has_logits() const {
  if (!spec().is_encoder() && !pooling().lacks_head) return;
  fail(ErrorKind::invalid_input, "this model gives {} and cannot write; load a language model for that",
       pooling().ranks() ? "scores" : "embeddings");
}

void Runtime::warn(const std::string& message) const {
  if (parts_.on_warning) parts_.on_warning(message);
}

const cache::KvIdentity& Runtime::identity() {
  identity_made_.run([this] {
    base::Digest exact = parts_.backend->fingerprint();
    // The salt tells the other adapters from this one.
    if (const int own = adapters().find(""); own != cache::kNoAdapter)
      exact = base::Hasher().add(exact).add(adapters().digests[own]).digest();
    const auto with_sparse_settings = [&](cache::PageKind kind) {
      return base::Hasher().add(exact).add(layout().sparse).add(std::array{kind}).digest();
    };
    identity_ = {.model = parts_.model_outline,
                 .numerics = {exact, with_sparse_settings(cache::PageKind::after_sparse),
                              with_sparse_settings(cache::PageKind::sparse)},
                 .slot_bytes = layout().slot_bytes(),
                 .state_bytes = layout().state_bytes};
  });
  return identity_;
}

const std::optional<base::Digest>& Runtime::weights_identity() {
  weights_identified_.run([this] { weights_identity_ = parts_.identify_weights(); });
  return weights_identity_;
}

void Runtime::plan_attention(cache::KvSequence& sequence, bool dense) {
  if (layout().sparse.empty()) return;
  const int block = layout().page_tokens;
  const bool is_sparse = !dense && sequence.whole_ranges.empty() && sequence.size() >= sparse_.min_tokens;
  const int sparse_tokens = is_sparse ? std::max(sequence.size() - sparse_.dense_tail, 0) : 0;
  lock().cache.set_sparse_end(sequence, sparse_tokens / block * block);
}

void Runtime::check_tokens(std::span<const Token> tokens) const {
  for (const Token token : tokens) {
    if (token >= 0 && token < spec().vocabulary_size) continue;
    fail(ErrorKind::invalid_input,
         "token {} is outside the model's vocabulary of {}; use the model's own tokenizer", token,
         spec().vocabulary_size);
  }
}

void Runtime::check_length(std::size_t tokens, std::string_view what, int answer_tokens) const {
  std::string answer;
  if (answer_tokens == 1) answer = " with its answer";
  if (answer_tokens > 1) answer = fmt::format(" with an answer of {} (min_response_len)", answer_tokens);
  if (tokens + answer_tokens > static_cast<std::size_t>(context_)) {
    fail(ErrorKind::context_exceeded,
         "{} has {} tokens, and must fit{} in a context of {}; shorten it, or raise context", what, tokens,
         answer, context_);
  }
  if (tokens + answer_tokens > static_cast<std::size_t>(capacity_tokens())) {
    const auto bytes_of = [&](std::size_t count) {
      return base::format_bytes(books_.cache.pages_for(static_cast<int>(count)) * layout().page_bytes());
    };
    fail(ErrorKind::context_exceeded,
         "{} has {} tokens ({}), and must fit{} in a cache of {} tokens ({}); shorten it, or raise "
         "cache_memory",
         what, tokens, bytes_of(tokens + answer_tokens), answer, capacity_tokens(),
         bytes_of(capacity_tokens()));
  }
}

int Runtime::longest_prompt() const {
  return std::min(max_prompt_.value_or(max_length()), max_length() - min_response_);
}

void Runtime::check_prompt(std::size_t tokens) const {
  if (max_prompt_ && tokens > static_cast<std::size_t>(*max_prompt_)) {
    fail(ErrorKind::context_exceeded,
         "the prompt has {} tokens, and max_prompt_len is {}; shorten it, or raise or leave out that option",
         tokens, *max_prompt_);
  }
  check_length(tokens, "the prompt", min_response_);
}

std::shared_ptr<const sampling::GrammarCompiler> Runtime::grammar_compiler() {
  const std::lock_guard guard(grammars_mutex_);
  if (!grammars_) {
    grammars_ = std::make_shared<sampling::GrammarCompiler>(vocabulary().size, vocabulary().bytes,
                                                            vocabulary().end_tokens);
  }
  return grammars_;
}

std::optional<sampling::Grammar> Runtime::compile_grammar(const GenerateOptions& options) {
  const std::vector<std::string_view> given = constraints_in(options);
  if (given.empty()) return std::nullopt;
  if (given.size() > 1)
    fail(ErrorKind::invalid_argument, "{} and {} are both given; leave one out", given[0], given[1]);
  const bool is_json = !options.json_schema.empty(), is_regex = !options.regex.empty();
  const bool may_stop = !options.stop.empty() || !options.stop_token_ids.empty();
  if (options.ignore_end_tokens || ((is_json || is_regex) && may_stop)) {
    fail(ErrorKind::invalid_argument, "{} could break the structure that is asked for; leave it out",
         options.ignore_end_tokens ? "going on past end tokens"
         : options.stop.empty()    ? "a stop token"
                                   : "a stop string");
  }
  const std::shared_ptr<const sampling::GrammarCompiler> compiler = grammar_compiler();
  if (is_json) return compiler->json(options.json_schema);
  if (is_regex) return compiler->regex(options.regex);
  return options.grammar.empty() ? compiler->structural_tag(options.structural_tag)
                                 : compiler->gbnf(options.grammar);
}

std::unique_ptr<GenerateJob> Runtime::make_generate_job(const GenerateJob::Request& request) {
  if (speculation_.make_drafter) return std::make_unique<SpeculatingJob>(request, speculation_, books_);
  return std::make_unique<GenerateJob>(request);
}

}  // namespace octavo::engine
