#pragma once

#include <filesystem>

#include "engine/sequence_handle.h"

namespace octavo::engine {

void save_sequence(const SequenceHandle& handle, const std::filesystem::path& path);

// The sequence must be empty.
void load_sequence(const SequenceHandle& handle, const std::filesystem::path& path);

}  // namespace octavo::engine
