#pragma once

#include <filesystem>

#include "formats/hub/remote.h"
#include "octavo/options.h"

namespace octavo::hub {

// Downloads to BLOB.incomplete, resuming from what that file holds, and renames it once its checksum is
// right. The caller holds the blob's lock.
void download_blob(Remote& remote, const RemoteFile& file, const std::filesystem::path& blob,
                   const DownloadCallback& on_download);

}  // namespace octavo::hub
