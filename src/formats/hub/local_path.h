#pragma once

#include "formats/hub/name.h"

namespace octavo::hub {

// Whether a name such as models/mine, which no file has, is likelier a mistyped path than a repository.
// Such a name may be private, so it must not be sent to the hub.
bool resembles_local_path(const Name& name);

}  // namespace octavo::hub
