#pragma once

#include "server/settings.h"

namespace octavo::server {

// Binds the address, and serves until a signal ends it. A single model is loaded first.
void serve(const Settings& settings);

}  // namespace octavo::server
