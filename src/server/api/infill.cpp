#include "server/api/infill.h"

#include <map>

namespace octavo::server::api {
namespace {

void append_tokens(std::vector<Token>& tokens, std::optional<Token> marker, std::span<const Token> more) {
  if (marker) tokens.push_back(*marker);
  tokens.insert(tokens.end(), more.begin(), more.end());
}

}  // namespace

std::optional<InfillFormat> InfillFormat::find(const Tokenizer& tokenizer, int vocabulary_size) {
  std::map<std::string_view, Token> markers;
  for (Token token = 0; token < vocabulary_size; ++token) {
    std::string_view name = tokenizer.bytes(token);
    if (name.starts_with(' ')) name.remove_prefix(1);
    if (name.ends_with('>') || name.ends_with(']')) markers.emplace(name, token);
  }
  const auto any_of = [&](std::initializer_list<std::string_view> names) -> std::optional<Token> {
    for (const std::string_view name : names) {
      if (markers.contains(name)) return markers.at(name);
    }
    return std::nullopt;
  };
  // The names are those of Qwen, Granite, StarCoder, DeepSeek, Code Llama, GLM and Codestral.
  const auto prefix = any_of({"<|fim_prefix|>", "<fim-prefix>", "<fim_prefix>", "<｜fim▁begin｜>", "<PRE>",
                              "<|code_prefix|>", "[PREFIX]"});
  const auto suffix = any_of({"<|fim_suffix|>", "<fim-suffix>", "<fim_suffix>", "<｜fim▁hole｜>", "<SUF>",
                              "<|code_suffix|>", "[SUFFIX]"});
  InfillFormat format;
  format.middle_ =
      any_of({"<|fim_middle|>", "<fim-middle>", "<fim_middle>", "<｜fim▁end｜>", "<MID>", "<|code_middle|>"});
  if (!prefix || !suffix || (!format.middle_ && prefix != any_of({"[PREFIX]"}))) return std::nullopt;
  format.prefix_ = *prefix;
  format.suffix_ = *suffix;
  format.repository_ = any_of({"<|repo_name|>", "<repo_name>", "<reponame>"});
  format.file_ = any_of({"<|file_sep|>", "<file_sep>", "<|file_separator|>"});
  format.end_ = any_of({"<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<EOT>"});
  return format;
}

// The layout is that of Qwen2.5-Coder's and StarCoder2's training on whole repositories.
void InfillFormat::add_files(const Gap& gap, const Tokenizer& tokenizer, std::vector<Token>& tokens) const {
  if (gap.files.empty()) return;
  if (repository_) append_tokens(tokens, repository_, tokenizer.encode_text("project\n"));
  for (const Gap::File& file : gap.files)
    append_tokens(tokens, file_, tokenizer.encode_text(file.name + "\n" + file.text + (file_ ? "" : "\n\n")));
  if (file_) append_tokens(tokens, file_, tokenizer.encode_text("current\n"));
}

std::vector<Token> InfillFormat::prompt(const Gap& gap, const Tokenizer& tokenizer) const {
  std::vector<Token> tokens = tokenizer.encode_prompt("");
  add_files(gap, tokenizer, tokens);
  if (!middle_) append_tokens(tokens, suffix_, tokenizer.encode_text(gap.after));
  append_tokens(tokens, prefix_, tokenizer.encode_text(gap.before));
  if (middle_) append_tokens(tokens, suffix_, tokenizer.encode_text(gap.after));
  append_tokens(tokens, middle_, {});
  return tokens;
}

void InfillFormat::add_stops(GenerateOptions& options, const Tokenizer& tokenizer) const {
  for (const std::optional<Token> token :
       {std::optional(prefix_), std::optional(suffix_), middle_, repository_, file_, end_}) {
    if (token) options.stop.emplace_back(tokenizer.bytes(*token));
  }
}

}  // namespace octavo::server::api
