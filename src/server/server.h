#pragma once

#include "octavo/engine.h"
#include "server/settings.h"

namespace octavo::server {

// Binds the address, calls `load`, and serves until a signal ends it.
void serve(const Settings& settings, const std::function<Engine()>& load);

}  // namespace octavo::server
