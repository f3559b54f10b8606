#pragma once

#include "engine/runtime.h"

namespace octavo::engine {

// A model as its user named it, and where it was found.
struct NamedModel {
  std::string name;
  std::filesystem::path path;  // Empty for a model in memory.
};

// A head, or a smaller model with the place where it was found.
struct DraftModel {
  bool is_head() const { return model.spec.drafting_head.has_value(); }

  model::Model model;
  std::filesystem::path path;
};

// The model of the drafter that the settings name, if it has one. This also settles what `auto` means.
std::optional<DraftModel> find_draft_model(const model::Model& model, const NamedModel& source,
                                           Settings& settings, const DownloadCallback& on_download,
                                           const std::function<void(const std::string&)>& on_warning);

// Makes drafters that share one table. Answers learn from each other only if they may share all their pages
// in the KV cache.
MakeDrafter recycling_drafters();

// A smaller model runs with the main model's settings, except for those of precision and of the disk cache.
Settings draft_model_settings(Settings settings);

// Gives `target` the drafter that the settings name, if any. A drafter's model takes its share of
// settings.cache_memory, so that both caches hold as many tokens.
void add_drafter(Runtime::Parts& target, const model::Model& model, const NamedModel& source,
                 Settings& settings, const DownloadCallback& on_download);

// `target` must outlive the result's passes, because a head may borrow from it.
std::unique_ptr<backend::Backend> make_head_backend(const model::Model& head, backend::Backend& target,
                                                    Settings settings);

// Lets `target` draft with a head, which `backend` runs.
void add_head(Runtime::Parts& target, const model::Model& head, std::shared_ptr<backend::Backend> backend);

}  // namespace octavo::engine
