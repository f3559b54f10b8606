#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace octavo::text {

// What a model's files say about its chat format.
struct TemplateSource {
  std::map<std::string, std::string> templates;    // by name, such as "default" and "tool_use"
  std::map<std::string, std::string> token_names;  // by variable, such as "bos_token"
};

// From a folder or a GGUF file.
TemplateSource read_template_source(const std::filesystem::path& model);

}  // namespace octavo::text
