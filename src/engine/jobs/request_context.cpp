#include "engine/jobs/request_context.h"

#include "base/fail.h"

namespace octavo::engine {
namespace {

cache::Salt salt_of(const GenerateOptions& options, int prompt_tokens, int page_tokens) {
  if (options.shared_tokens < 0 || options.shared_tokens > prompt_tokens) {
    fail(ErrorKind::invalid_argument, "shared_tokens is {}, but must be from 0 to the prompt's {} tokens",
         options.shared_tokens, prompt_tokens);
  }
  if (options.retention == Retention::none) return cache::unique_salt();
  // The page in which the shared tokens end holds the caller's own too.
  return cache::make_salt(options.cache_salt, options.caller, options.shared_tokens / page_tokens);
}

}  // namespace

RequestContext::RequestContext(Runtime& runtime, std::span<const Token> prompt,
                               const GenerateOptions& options)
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

void RequestContext::start(const SequenceHandle& handle, std::span<const Token> tokens) const {
  cache::KvSequence& sequence = handle.sequence();
  sequence.tokens.assign(tokens.begin(), tokens.end());
  sequence.salt = salt_;
  sequence.adapter = adapter_;
  sequence.may_go_to_disk = may_go_to_disk_;
  if (pictures_) pictures_->mark(sequence, page_tokens_);
}

}  // namespace octavo::engine
