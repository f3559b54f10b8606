#include "server/api/model.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/os/memory.h"

namespace octavo::server::api {
namespace {

constexpr std::size_t kMaxPrompts = 2048;
constexpr std::size_t kLeastPromptLimit = std::size_t{1} << 15U;
constexpr std::size_t kLeastRequestLimit = std::size_t{1} << 20U;

// Claude Code reads both numbers from a message that starts in this way, and then compacts its history.
Refusal too_long(const std::string& count, const Engine& engine) {
  const bool is_context = engine.longest_prompt() == engine.context() - 1;
  return {
      400,
      fmt::format(
          "the prompt is too long: {} tokens > {} maximum, since it must fit with its answer in a "
          "context of {}; shorten it, or start the server with {}",
          count, engine.longest_prompt(), engine.context(),
          is_context ? "a higher --context or --cache-memory" : "another max_prompt_len or min_response_len"),
      "", "context_length_exceeded"};
}

}  // namespace

Model::Model(Engine loaded, ListingPtr listing, const Settings& settings, ItemStore& items)
    : engine(std::move(loaded)),
      tokenizer(engine.tokenizer()),
      listing(std::move(listing)),
      name(this->listing->name),
      settings(settings),
      items(items),
      info(formats::parse_ordered_json(engine.info(), "info")),
      presets(formats::parse_ordered_json(this->listing->summary.presets, "the parameters")),
      format(tokenizer, settings.tool_format),
      infill(InfillFormat::find(tokenizer, engine.vocabulary_size())) {}

std::uint64_t Model::memory_bytes() const {
  return info["backend"]["weight_bytes"].get<std::uint64_t>() +
         info["draft"].value("weight_bytes", std::uint64_t{0}) +
         info["cache"]["memory_bytes"].get<std::uint64_t>();
}

std::string Model::settings_in_effect() const {
  const Json &backend = info["backend"], &cache = info["cache"];
  const auto text = [](const Json& value) {
    return value.is_string() ? value.get<std::string>() : value.dump();
  };
  std::string line = fmt::format("context {}", engine.context());
  if (cache["context"] > engine.context())
    line +=
        fmt::format(" (not {}, as the KV cache holds no more; raise --cache-memory)", text(cache["context"]));
  line += fmt::format(
      ", KV cache {} for {} tokens, weights {} ({}), {} {}, {} threads, drafter {}, disk cache {}",
      base::format_bytes(cache["memory_bytes"]), text(cache["capacity_tokens"]), text(backend["weights"]),
      base::format_bytes(backend["weight_bytes"]), text(backend["name"]), text(backend["device"]),
      text(info["prefill"]["threads"]), text(info["draft"]["drafter"]),
      cache.contains("disk") ? text(cache["disk"]["folder"]) : "none");
  const Sampling& given = settings.defaults.sampling;
  const Json& own = info["sampling"];
  return line + fmt::format(", temperature {}, top_k {}, top_p {}",
                            given.temperature.value_or(own["temperature"]),
                            given.top_k.value_or(own["top_k"]), given.top_p.value_or(own["top_p"]));
}

std::size_t Model::prompt_limit() const {
  return std::max(2 * static_cast<std::size_t>(engine.context()), kLeastPromptLimit);
}

std::size_t Model::request_limit() const { return std::max(prompt_limit(), kLeastRequestLimit); }

std::vector<Token> Model::within(std::optional<std::vector<Token>> tokens, std::size_t limit) const {
  if (!tokens) throw too_long(fmt::format("more than {}", limit), engine);
  return std::move(*tokens);
}

void Model::check_length(std::span<const Token> prompt) const {
  if (std::ssize(prompt) > engine.longest_prompt()) throw too_long(std::to_string(prompt.size()), engine);
}

void Model::check_count(const Field& prompts) const {
  if (prompts.is_list() && prompts.json().size() > kMaxPrompts && !prompts.json().front().is_number())
    prompts.refuse(fmt::format("has more than {} items; send several requests", kMaxPrompts));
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

std::vector<Token> Model::read_prompt(const Field& field) const {
  if (field.is_object() && field["prompt_string"]) {  // llama-server's form for a text with pictures.
    if (!field["multimodal_data"].is_blank())
      field["multimodal_data"].refuse("is not supported; put text in the prompt");
    return read_prompt(field["prompt_string"]);
  }
  if (!field.required().is_string() && !field.is_list())
    field.refuse("must be a string or a list of token ids");
  if (field.is_blank()) field.refuse("is empty; give some text");
  const std::size_t limit = prompt_limit();
  if (field.is_string()) return within(tokenizer.encode_prompt_within(field.string(), limit), limit);
  const auto is_text = [](const Json& item) { return item.is_string(); };
  if (std::none_of(field.json().begin(), field.json().end(), is_text)) return read_tokens(field);
  std::vector<Token> tokens;
  for (const Field& item : field.items()) {
    const std::vector<Token> part =
        !item.is_string() ? std::vector{item.integer(0, engine.vocabulary_size() - 1)}
        : tokens.empty()  ? read_prompt(item)
                          : within(tokenizer.encode_within(item.string(), limit), limit);
    tokens.insert(tokens.end(), part.begin(), part.end());
    if (tokens.size() > limit) within(std::nullopt, limit);
  }
  return tokens;
}

std::vector<Token> Model::infill_prompt(const Gap& gap, GenerateOptions& options) const {
  if (!infill)
    throw Refusal(400, "the model has no tokens for filling in the middle; use a code model that has",
                  "suffix");
  std::string all = gap.before + gap.after;
  for (const Gap::File& file : gap.files) all += file.name + "\n" + file.text;
  within(tokenizer.encode_within(all, prompt_limit()), prompt_limit());  // This refuses a vast text quickly.
  if (options.json_schema.empty() && options.grammar.empty()) infill->add_stops(options, tokenizer);
  return infill->prompt(gap, tokenizer);
}

std::vector<std::vector<Token>> Model::read_prompts(const Field& field) const {
  const auto is_id = [](const Json& item) { return item.is_number(); };
  if (!field.is_list() || field.json().empty() ||
      std::any_of(field.json().begin(), field.json().end(), is_id))
    return {read_prompt(field)};
  check_count(field);
  std::vector<std::vector<Token>> prompts;
  std::size_t total = 0;
  for (const Field& item : field.items()) {
    total += prompts.emplace_back(read_prompt(item)).size();
    if (total > request_limit())
      field.refuse(fmt::format("has more than {} tokens in all; send several requests", request_limit()));
  }
  return prompts;
}

}  // namespace octavo::server::api
