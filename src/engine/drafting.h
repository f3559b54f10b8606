#pragma once

#include "engine/runtime.h"

namespace octavo::engine {

// Gives `target` the drafter that the settings name, if any. A drafter's model takes its share out of
// settings.cache_memory, so that both caches hold as many tokens.
void add_drafter(Runtime::Parts& target, Settings& settings, const DownloadCallback& on_download);

}  // namespace octavo::engine
