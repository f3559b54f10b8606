#pragma once

#include <string>

#include "engine/runtime.h"

namespace octavo::engine {

// The JSON of Engine::info.
std::string describe(const Runtime& runtime, const Settings& settings, const std::filesystem::path& path,
                     bool has_chat_template);

}  // namespace octavo::engine
