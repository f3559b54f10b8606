#pragma once

#include "engine/runtime.h"

namespace octavo::engine {

// Gives `target` the drafter that the settings name, if any. A drafter's model takes its share of
// settings.cache_memory, so that both caches hold as many tokens.
void add_drafter(Runtime::Parts& target, const model::Model& model, Settings& settings,
                 const DownloadCallback& on_download);

// Lets `target` draft with an EAGLE-3 head, which `backend` runs.
void add_head(Runtime::Parts& target, const model::Model& head, std::shared_ptr<backend::Backend> backend);

}  // namespace octavo::engine
