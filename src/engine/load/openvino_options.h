#pragma once

#include "engine/load/settings.h"
#include "options/reader.h"

namespace octavo::engine {

// Fills in settings.openvino and the stages' chunks. The options of both backends must have been read.
void read_openvino_options(const options::Reader& reader, const Options& given, Settings& settings);

}  // namespace octavo::engine
