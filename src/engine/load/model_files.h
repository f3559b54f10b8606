#pragma once

#include "formats/hub/locate.h"

namespace octavo::engine {

// As hub::locate_model, but a model that Octavo cannot run is refused before its weights are downloaded.
std::filesystem::path locate_runnable(const std::string& model, hub::Need need,
                                      const DownloadCallback& on_download);

}  // namespace octavo::engine
