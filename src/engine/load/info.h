#pragma once

#include <string>

#include "engine/runtime.h"

namespace octavo::engine {

// The part of Engine::info that never changes after loading, as JSON.
std::string describe(const Runtime& runtime, const Settings& settings, const std::filesystem::path& path,
                     bool has_chat_template);

// Adds the backend's current statistics. It never waits for a step.
std::string with_backend_report(const std::string& description, const Runtime& runtime);

}  // namespace octavo::engine
