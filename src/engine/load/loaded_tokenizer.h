#pragma once

#include "engine/load/presets.h"
#include "octavo/tokenizer.h"
#include "text/chat/chat_template.h"

namespace octavo {

struct Tokenizer::Impl {
  Impl(const std::filesystem::path& model, const std::filesystem::path& template_file,
       engine::Presets presets)
      : tokenizer(model), chat_template(model, template_file), presets(std::move(presets)) {}

  text::Tokenizer tokenizer;
  text::ChatTemplate chat_template;
  engine::Presets presets;
};

}  // namespace octavo
