#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "formats/model_source.h"

namespace octavo::text {

// The chat templates and special tokens' names in a model's files.
struct TemplateSource {
  std::map<std::string, std::string> templates;    // Keyed by name, such as "default" and "tool_use".
  std::map<std::string, std::string> token_names;  // Keyed by template variable, such as "bos_token".
};

TemplateSource read_template_source(const formats::ModelSource& model);

}  // namespace octavo::text
