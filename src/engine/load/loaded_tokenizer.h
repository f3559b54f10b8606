#pragma once

#include "engine/load/lazy_tower.h"
#include "engine/load/presets.h"
#include "octavo/tokenizer.h"
#include "text/chat/chat_template.h"

namespace octavo {

struct Tokenizer::Impl {
  Impl(const formats::ModelSource& model, const engine::Settings& settings, engine::Presets presets)
      : tower(std::make_shared<engine::LazyTower>(model, settings, presets.projector)),
        tokenizer(model),
        chat_template(model, settings.chat_template_file,
                      [tower = tower](const Picture& picture) {
                        return std::pair(tower->get().placeholder,
                                         tower->get().lay_out({picture.width(), picture.height()}).spelling);
                      }),
        presets(std::move(presets)) {}

  std::shared_ptr<const engine::LazyTower> tower;
  text::Tokenizer tokenizer;
  text::ChatTemplate chat_template;
  engine::Presets presets;
};

}  // namespace octavo
