#pragma once

#include "base/os/shared_library.h"

namespace octavo::openvino {

// Opens the library of OpenVINO's C API, or says how to install it.
base::SharedLibrary open_library();

}  // namespace octavo::openvino
