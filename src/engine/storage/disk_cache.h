#pragma once

#include "engine/sequence_handle.h"

// Both functions do nothing if the engine has no disk cache.
namespace octavo::engine {

// Extends the sequence's KV with the pages that the disk has and the prefix tree lacks.
void read_disk_cache(const SequenceHandle& handle, const std::stop_token& cancel = {});

// Stores the KV of at most the first `tokens` tokens. A failure is only a warning, since KV can be
// recomputed.
void write_disk_cache(const SequenceHandle& handle, int tokens);

}  // namespace octavo::engine
