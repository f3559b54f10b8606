#pragma once

#include <string>

#include "engine/runtime.h"

namespace octavo::engine {

// The JSON of Engine::info.
std::string describe(const Runtime& runtime, const Settings& settings, const std::filesystem::path& path,
                     bool has_chat_template);

// Adds to that what the backend has to tell now.
std::string with_backend_report(const std::string& description, Runtime& runtime);

}  // namespace octavo::engine
