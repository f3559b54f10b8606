#pragma once

#include "octavo/options.h"

namespace octavo::engine {

// Writes the graphs that the OpenVINO backend would compile for the model and its drafter, and graphs.json,
// which lists them. It replaces an earlier export in `folder`, and no other file. Returns their number.
int export_graphs(const std::string& name, const Options& options, const std::filesystem::path& folder);

}  // namespace octavo::engine
