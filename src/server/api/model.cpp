#include "server/api/model.h"

#include <fmt/chrono.h>

#include <algorithm>

#include "base/text_file.h"
#include "server/api/reply_format.h"

namespace octavo::server::api {
namespace {

constexpr std::size_t kMaxPrompts = 2048;
constexpr std::size_t kLeastPromptLimit = std::size_t{1} << 15U;
constexpr std::size_t kLeastRequestLimit = std::size_t{1} << 20U;

// Claude Code reads both numbers from a message that starts in this way, and then compacts its history.
Refusal too_long(const std::string& count, int context) {
  return {
      400,
      fmt::format("the prompt is too long: {} tokens > {} maximum, since it must fit with its answer in a "
                  "context of {}; shorten it, or start the server with a higher --context or --cache-memory",
                  count, context - 1, context),
      "", "context_length_exceeded"};
}

}  // namespace

Model::Model(Engine& engine, const Settings& settings)
    : engine(engine),
      tokenizer(engine.tokenizer()),
      name(base::printable(settings.model_name, std::string::npos)),
      traits(template_traits(tokenizer, settings)) {}

Json Model::card() const {
  return {{"id", name},
          {"object", "model"},
          {"created", loaded},
          {"owned_by", "octavo"},
          {"max_model_len", engine.context()},
          // The rest is for Anthropic's clients.
          {"type", "model"},
          {"display_name", name},
          {"created_at", fmt::format("{:%FT%TZ}", fmt::gmtime(loaded))},
          {"lifecycle", "active"},
          {"max_input_tokens", engine.context() - 1}};
}

std::size_t Model::prompt_limit() const {
  return std::max(2 * static_cast<std::size_t>(engine.context()), kLeastPromptLimit);
}

std::size_t Model::request_limit() const { return std::max(prompt_limit(), kLeastRequestLimit); }

std::vector<Token> Model::within(std::optional<std::vector<Token>> tokens, std::size_t limit) const {
  if (!tokens) throw too_long(fmt::format("more than {}", limit), engine.context());
  return std::move(*tokens);
}

void Model::check_length(std::span<const Token> prompt) const {
  if (std::ssize(prompt) >= engine.context()) throw too_long(std::to_string(prompt.size()), engine.context());
}

std::vector<Token> Model::read_tokens(const Field& list) const {
  if (!list.required().is_list()) list.refuse("must be a list of token ids");
  std::vector<Token> tokens;
  for (const Json& id : list.json()) {
    if (!id.is_number_integer() || id.get<double>() < 0 || id.get<double>() >= engine.vocabulary_size())
      list.refuse(fmt::format("must hold token ids from 0 to {}, unlike its item {}",
                              engine.vocabulary_size() - 1, tokens.size()));
    tokens.push_back(id);
  }
  return tokens;
}

std::vector<std::vector<Token>> Model::read_prompts(const Field& field) const {
  const auto read = [&](const Field& one) {
    if (!one.required().is_string() && !one.is_list()) one.refuse("must be a string or a list of token ids");
    if (one.is_blank()) one.refuse("is empty; give some text");
    return one.is_string()
               ? within(tokenizer.encode_prompt_within(one.string(), prompt_limit()), prompt_limit())
               : read_tokens(one);
  };
  if (!field.is_list() || field.json().empty() || field.json().front().is_number()) return {read(field)};
  if (field.json().size() > kMaxPrompts)
    field.refuse(fmt::format("has more than {} items; send several requests", kMaxPrompts));
  std::vector<std::vector<Token>> prompts;
  std::size_t total = 0;
  for (const Field& item : field.items()) {
    total += prompts.emplace_back(read(item)).size();
    if (total > request_limit())
      field.refuse(fmt::format("has more than {} tokens in all; send several requests", request_limit()));
  }
  return prompts;
}

}  // namespace octavo::server::api
