#include "engine/load/lazy_tower.h"

#include "base/fail.h"

namespace octavo::engine {

LazyTower::LazyTower(const formats::ModelSource& model, const Settings& settings,
                     const std::filesystem::path& projector)
    : model_(model.memory ? "" : std::filesystem::absolute(model.path)),
      mmproj_(settings.mmproj.empty() ? projector : settings.mmproj),
      max_tokens_(settings.picture_tokens) {
  // Waiting would keep a model's memory for a tower that it may not have.
  if (model.memory) tower_ = model::load_tower(model, mmproj_, max_tokens_);
  if (!settings.mmproj.empty() || max_tokens_) get();  // An option is checked at once.
}

const model::Tower& LazyTower::get() const {
  const std::lock_guard guard(mutex_);
  if (!tower_ && !model_.empty()) tower_ = model::load_tower(model_, mmproj_, max_tokens_);
  if (!tower_) {
    fail(ErrorKind::invalid_input,
         "the model reads only text; use one that sees, such as HuggingFaceTB/SmolVLM-256M-Instruct, or give "
         "a GGUF model's tower as mmproj");
  }
  return *tower_;
}

}  // namespace octavo::engine
