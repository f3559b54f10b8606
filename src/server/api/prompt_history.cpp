#include "server/api/prompt_history.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text_file.h"

namespace octavo::server::api {
namespace {

constexpr std::size_t kRememberedPrompts = 64;
constexpr std::size_t kQuotedTokens = 8;

// Only the request's own text is quoted. Callers without a key or a user id count as one, and must not learn
// how each other's prompts go on.
std::string quote_around(std::span<const Token> prompt, std::size_t at, const Tokenizer& tokenizer) {
  const std::span<const Token> before = prompt.first(at), after = prompt.subspan(at);
  return fmt::format("between '{}' and '{}'",
                     base::printable(tokenizer.decode(before.last(std::min(before.size(), kQuotedTokens)))),
                     base::printable(tokenizer.decode(after.first(std::min(after.size(), kQuotedTokens)))));
}

}  // namespace

CacheMiss PromptHistory::add(std::span<const Token> prompt, const GenerateOptions& options,
                             const Generation& answer, base::Clock::time_point started,
                             const Tokenizer& tokenizer) {
  if (options.retention == Retention::none) return {"not_allowed", "The request asks that no KV be reused."};
  // Prompts with other pictures have the same tokens, but share no KV.
  std::string salt = options.cache_salt + '\0' + options.adapter;
  for (const Picture& picture : options.pictures) salt += picture.marker();
  Entry own{options.caller, salt, {prompt.begin(), prompt.end()}, answer.prompt_tokens};
  if (!answer.tokens.empty())
    own.tokens.insert(own.tokens.end(), answer.tokens.begin(), answer.tokens.end() - 1);

  const std::lock_guard guard(mutex_);
  int common = 0, earlier_size = 0, earlier_prompt = 0;
  for (const Entry& entry : entries_) {
    if (entry.caller != own.caller || entry.salt != own.salt || entry.ended > started) continue;
    const auto length = static_cast<int>(std::ranges::mismatch(prompt, entry.tokens).in1 - prompt.begin());
    if (length <= common) continue;
    common = length;
    earlier_size = static_cast<int>(entry.tokens.size());
    earlier_prompt = entry.prompt_tokens;
  }
  entries_.push_front(std::move(own));
  if (entries_.size() > kRememberedPrompts) entries_.pop_back();

  // A prompt's last token always runs, for its logits.
  const int found = answer.cached_tokens + answer.replayed_tokens, findable = answer.prompt_tokens - 1;
  if (found >= findable || (found >= common && common == earlier_size && common > 0)) return {};
  if (found < std::min(common, findable)) {
    return {"evicted",
            fmt::format("The first {} tokens were sent before, but the KV of only {} was still kept; "
                        "raise --cache-memory, or use --disk-cache.",
                        common, found)};
  }
  if (found == 0) return {"new", "No recent prompt of this caller starts as this one does."};
  if (found > common)
    return {"new",
            fmt::format("No recent prompt of this caller shares more than its first {} tokens.", found)};
  return {fmt::format("differs_at_{}", common),
          fmt::format("The prompt first differs from an earlier {} after {} tokens, {}.",
                      common < earlier_prompt ? "prompt" : "answer", common,
                      quote_around(prompt, common, tokenizer))};
}

}  // namespace octavo::server::api
