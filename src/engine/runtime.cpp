#include "engine/runtime.h"

#include "base/fail.h"
#include "base/os/memory.h"

namespace octavo::engine {
namespace {

cache::WindowPages::Limits window_limits(const CacheSizes& sizes, backend::Backend& backend) {
  if (sizes.window_pages >= sizes.pages) return {};
  return {sizes.window, sizes.window_pages, [&backend](cache::PageId page) { backend.discard_window(page); }};
}

}  // namespace

Runtime::Runtime(Parts parts, const Settings& settings)
    : parts_(std::move(parts)),
      context_(settings.context.value_or(spec().context)),
      max_prompt_(settings.max_prompt),
      min_response_(settings.min_response),
      sparse_(settings.sparse_prompts),
      sizes_(layout(), settings, context_),
      cache_(
          sizes_.pages, layout().page_tokens,
          [this](std::span<const cache::SlotCopy> copies) { parts_.backend->copy_slots(copies); },
          window_limits(sizes_, *parts_.backend)),
      scheduler_(cache_, settings.prefill.chunk, settings.generate.chunk),
      stepper_(scheduler_, cache_, *parts_.backend, head(), spec()),
      speculation_{parts_.make_drafter, draft::Tuner(settings.draft_shape)} {
  parts_.backend->reserve_pages(sizes_.pages);
  if ((max_prompt_ || min_response_ > 1) && max_prompt_.value_or(1) + min_response_ > most_tokens()) {
    fail(ErrorKind::invalid_argument,
         "max_prompt_len and min_response_len need {} tokens, but a sequence holds {}; lower them, or raise "
         "{}",
         max_prompt_.value_or(1) + min_response_, most_tokens(),
         context_ == most_tokens() ? "context" : "cache_memory");
  }
  if (context_ > spec().context) {
    warn(fmt::format("context is {}, but the model was made for {} tokens; it will do poorly past that",
                     context_, spec().context));
  }
  if (!settings.disk_cache.empty()) {
    identity();
    disk_.emplace(settings.disk_cache, settings.disk_cache_size, identities_, layout().page_tokens);
  }
}

void Runtime::warn(const std::string& message) const {
  if (parts_.on_warning) parts_.on_warning(message);
}

const cache::SlotFileHeader& Runtime::identity(cache::PageKind kind) {
  std::call_once(identified_, [this] {
    identities_.fill({.model = parts_.model_identity,
                      .numerics = parts_.backend->fingerprint(),
                      .slot_bytes = layout().slot_bytes(),
                      .altered_from = cache::kNeverAltered});
    for (const cache::PageKind inexact : {cache::PageKind::after_sparse, cache::PageKind::sparse}) {
      base::Digest& numerics = identities_[static_cast<int>(inexact)].numerics;
      numerics = base::Hasher().add(numerics).add(layout().sparse).add(std::array{inexact}).digest();
    }
  });
  return identities_[static_cast<int>(kind)];
}

void Runtime::plan_attention(cache::Track& track, bool dense) {
  if (layout().sparse.empty()) return;
  const int block = layout().page_tokens;
  const bool gains = !dense && track.size() >= sparse_.least_tokens;
  lock().cache.set_sparse_end(track,
                              gains ? std::max(track.size() - sparse_.dense_tail, 0) / block * block : 0);
}

void Runtime::check_tokens(std::span<const Token> tokens) const {
  for (const Token token : tokens) {
    if (token >= 0 && token < spec().vocabulary_size) continue;
    fail(ErrorKind::invalid_input,
         "token {} is outside the model's vocabulary of {}; use the model's own tokenizer", token,
         spec().vocabulary_size);
  }
}

void Runtime::check_length(std::size_t tokens, std::string_view what, int spare) const {
  const std::string answer = spare > 1   ? fmt::format(" with an answer of {} (min_response_len)", spare)
                             : spare > 0 ? " with its answer"
                                         : "";
  if (tokens + spare > static_cast<std::size_t>(context_)) {
    fail(ErrorKind::context_exceeded,
         "{} has {} tokens, and must fit{} in a context of {}; shorten it, or raise context", what, tokens,
         answer, context_);
  }
  if (tokens + spare > static_cast<std::size_t>(capacity_tokens())) {
    const auto bytes_of = [&](std::size_t count) {
      return base::format_bytes(cache_.pages_for(static_cast<int>(count)) * layout().page_bytes());
    };
    fail(ErrorKind::context_exceeded,
         "{} has {} tokens ({}), and must fit{} in a cache of {} tokens ({}); shorten it, or raise "
         "cache_memory",
         what, tokens, bytes_of(tokens + spare), answer, capacity_tokens(), bytes_of(capacity_tokens()));
  }
}

void Runtime::check_prompt(std::size_t tokens) const {
  if (max_prompt_ && tokens > static_cast<std::size_t>(*max_prompt_)) {
    fail(ErrorKind::context_exceeded,
         "the prompt has {} tokens, and max_prompt_len is {}; shorten it, or raise or leave out that option",
         tokens, *max_prompt_);
  }
  check_length(tokens, "the prompt", min_response_);
}

std::optional<sampling::Grammar> Runtime::compile_grammar(const GenerateOptions& options) {
  const bool is_json = !options.json_schema.empty();
  if (!is_json && options.structural_tag.empty()) return std::nullopt;
  if (is_json && !options.structural_tag.empty())
    fail(ErrorKind::invalid_argument, "json_schema and structural_tag are both given; leave one out");
  if (options.ignore_end_tokens || (is_json && !options.stop.empty())) {
    fail(ErrorKind::invalid_argument, "{} could break the structure that is asked for; leave it out",
         options.ignore_end_tokens ? "going on past end tokens" : "a stop string");
  }
  std::call_once(indexed_vocabulary_, [this] {
    grammars_.emplace(vocabulary().size, vocabulary().bytes, vocabulary().end_tokens);
  });
  return is_json ? grammars_->json(options.json_schema) : grammars_->structural_tag(options.structural_tag);
}

std::unique_ptr<GenerateJob> Runtime::make_generate_job(cache::Track& track, const GenerateOptions& options,
                                                        int sample, const sampling::Grammar* grammar) {
  const GenerateJob::Request request{track, options, vocabulary(), sample, most_tokens(), grammar};
  if (speculation_.make_drafter) return std::make_unique<SpeculatingJob>(request, speculation_, cache_);
  return std::make_unique<GenerateJob>(request);
}

void Runtime::run(std::span<Job* const> jobs, const std::function<void()>& collect,
                  const std::function<void()>& report) {
  const auto all_done = [&] { return std::ranges::all_of(jobs, &Job::done); };
  std::unique_lock guard(mutex_);
  try {
    for (Job* job : jobs) scheduler_.add_job(*job);
    while (true) {
      if (!all_done() && std::ranges::none_of(jobs, &Job::has_news)) stepper_.step();
      for (Job* job : jobs) {
        if (job->error) std::rethrow_exception(job->error);
        job->has_news = false;
      }
      const bool finished = all_done();
      if (collect) collect();
      guard.unlock();
      if (report) report();
      if (finished) return;
      if (parts_.between_steps) parts_.between_steps();
      guard.lock();
    }
  } catch (...) {
    if (!guard) guard.lock();
    for (Job* job : jobs) {
      job->error = std::current_exception();
      scheduler_.remove_job(*job);
    }
    throw;
  }
}

}  // namespace octavo::engine
