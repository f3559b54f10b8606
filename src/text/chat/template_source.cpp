#include "text/chat/template_source.h"

#include "base/text_file.h"
#include "formats/fields.h"
#include "formats/gguf.h"

namespace octavo::text {
namespace {

namespace fs = std::filesystem;

void read_token_names(const formats::Json& json, TemplateSource& source) {
  for (const auto& item : json.items()) {
    const formats::Json& value = item.value().contains("content") ? item.value()["content"] : item.value();
    if (item.key().ends_with("_token") && value.is_string()) source.token_names[item.key()] = value;
  }
}

TemplateSource source_of_folder(const fs::path& folder) {
  TemplateSource source;
  const formats::Json json = formats::read_optional_json_file(folder / "tokenizer_config.json");
  const formats::Fields config(json, (folder / "tokenizer_config.json").string());
  read_token_names(formats::read_optional_json_file(folder / "special_tokens_map.json"), source);
  read_token_names(json, source);

  if (config["chat_template"].is_array()) {
    for (const formats::Fields& named : config.objects("chat_template")) {
      source.templates[named.string("name").value_or("")] = named.string("template").value_or("");
    }
  } else if (const auto text = config.string("chat_template")) {
    source.templates["default"] = *text;
  }
  // A model that sees may have only its processor's template.
  const formats::Json processor = formats::read_optional_json_file(folder / "chat_template.json");
  if (const auto text = formats::Fields(processor, "chat_template.json").string("chat_template"))
    source.templates.emplace("default", *text);
  // A template in its own file overrides the one in tokenizer_config.json.
  for (const auto& [name, file] : {std::pair("default", "chat_template.jinja"),
                                   std::pair("tool_use", "additional_chat_templates/tool_use.jinja")}) {
    if (std::error_code error; fs::exists(folder / file, error)) {
      source.templates[name] = base::read_text_file(folder / file);
    }
  }
  return source;
}

TemplateSource source_of_gguf(const formats::ModelSource& model) {
  const formats::GgufFile file(model);
  TemplateSource source;
  if (const auto text = file.string("tokenizer.chat_template")) source.templates["default"] = *text;
  if (const auto text = file.string("tokenizer.chat_template.tool_use")) source.templates["tool_use"] = *text;
  const std::vector<std::string_view> tokens = file.strings("tokenizer.ggml.tokens");
  for (const auto& [variable, role] :
       {std::pair("bos_token", "bos"), std::pair("eos_token", "eos"), std::pair("unk_token", "unknown"),
        std::pair("pad_token", "padding")}) {
    const std::int64_t id = file.integer(std::string("tokenizer.ggml.") + role + "_token_id").value_or(-1);
    if (id >= 0 && id < std::ssize(tokens)) source.token_names[variable] = tokens[id];
  }
  return source;
}

}  // namespace

TemplateSource read_template_source(const formats::ModelSource& model) {
  return model.is_folder() ? source_of_folder(model.path) : source_of_gguf(model);
}

}  // namespace octavo::text
