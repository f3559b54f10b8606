#include "server/api/model.h"

#include <fmt/core.h>

namespace octavo::server::api {
namespace {

constexpr std::size_t kMaxPrompts = 2048;

}  // namespace

Model::Model(Engine& engine, const Settings& settings)
    : engine(engine),
      tokenizer(engine.tokenizer()),
      name(settings.model_name),
      traits(reply::probe_template([this](const Chat& chat) { return tokenizer.render_chat(chat); })) {
  if (settings.tool_format.empty()) return;
  traits.format = settings.tool_format == "hermes"     ? reply::CallFormat::hermes
                  : settings.tool_format == "qwen-xml" ? reply::CallFormat::qwen_xml
                                                       : reply::CallFormat::llama3;
}

Json Model::card() const {
  return {{"id", name},
          {"object", "model"},
          {"created", loaded},
          {"owned_by", "octavo"},
          {"max_model_len", engine.context()}};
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
    return one.is_string() ? tokenizer.encode_prompt(one.string()) : read_tokens(one);
  };
  if (!field.is_list() || field.json().empty() || field.json().front().is_number()) return {read(field)};
  if (field.json().size() > kMaxPrompts)
    field.refuse(fmt::format("has more than {} items; send several requests", kMaxPrompts));
  std::vector<std::vector<Token>> prompts;
  for (const Field& item : field.items()) prompts.push_back(read(item));
  return prompts;
}

}  // namespace octavo::server::api
