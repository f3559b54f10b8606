#pragma once

#include "octavo/tokenizer.h"
#include "text/chat/chat_template.h"

namespace octavo {

struct Tokenizer::Impl {
  Impl(const std::filesystem::path& model, const std::filesystem::path& template_file)
      : tokenizer(model), chat_template(model, template_file) {}

  text::Tokenizer tokenizer;
  text::ChatTemplate chat_template;
};

}  // namespace octavo
