#pragma once

#include "engine/load/option_reader.h"
#include "engine/load/settings.h"

namespace octavo::engine {

// Fills settings.openvino, and whatever else that backend's options decide. The common ones are read already.
void read_openvino_options(const OptionReader& reader, Settings& settings);

}  // namespace octavo::engine
