#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace octavo::text {

// The chat templates and special tokens' names in a model's files.
struct TemplateSource {
  std::map<std::string, std::string> templates;    // Keyed by name, such as "default" and "tool_use".
  std::map<std::string, std::string> token_names;  // Keyed by template variable, such as "bos_token".
};

// `model` is a folder or a GGUF file.
TemplateSource read_template_source(const std::filesystem::path& model);

}  // namespace octavo::text
