#include "formats/hub/download.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os/append_file.h"
#include "formats/hub/checksum.h"
#include "formats/hub/retry.h"

namespace octavo::hub {
namespace {

void require_space(const std::filesystem::path& folder, const RemoteFile& file, std::uint64_t missing_bytes) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(folder, error);
  // Some FUSE file systems report no sizes at all.
  if (error || space.capacity == 0 || space.available >= missing_bytes) return;
  fail(ErrorKind::io,
       "not enough disk space for {}: it needs {:.1f} MB, and {} has {:.1f} MB free; make room, or set "
       "HF_HOME to "
       "a folder on another disk",
       file.name, missing_bytes / 1e6, folder.string(), space.available / 1e6);
}

// Brings the partial file to its full size, and says whether its checksum is then right.
bool complete(Remote& remote, const RemoteFile& file, base::AppendFile& partial,
              const std::filesystem::path& path, const DownloadCallback& on_download) {
  std::uint64_t done = partial.size();
  require_space(path.parent_path(), file, file.size - done);
  Checksum checksum(file);
  checksum.add_file(path);
  const auto take = [&](std::uint64_t offset, std::string_view bytes) {
    if (offset != done) {
      partial.clear();
      checksum = Checksum(file);
    }
    partial.append(bytes);
    checksum.add(bytes);
    done = offset + bytes.size();
    if (on_download) on_download({file.name, done, file.size});
  };

  Retries retries(file.name, on_download);
  // A server that ignores ranges starts again each time, so only a new furthest byte counts as progress.
  for (std::uint64_t furthest = done; done < file.size; furthest = std::max(furthest, done)) {
    if (on_download) on_download({file.name, done, file.size});
    try {
      remote.read(file, done, take);
    } catch (const TransientError& error) {
      if (done > furthest) {
        retries.start_again();
      } else {
        retries.wait_after(error);
      }
    }
  }
  return partial.size() == file.size && checksum.matches();
}

}  // namespace

void download_blob(Remote& remote, const RemoteFile& file, const std::filesystem::path& blob,
                   const DownloadCallback& on_download) {
  const std::filesystem::path path = blob.string() + ".incomplete";
  base::AppendFile partial(path);
  if (partial.size() > file.size) partial.clear();
  const bool resumed = partial.size() > 0;
  bool intact = complete(remote, file, partial, path, on_download);
  if (!intact && resumed) {
    partial.clear();
    intact = complete(remote, file, partial, path, on_download);
  }
  if (!intact) {
    std::filesystem::remove(path);
    fail(ErrorKind::network, "{} of {} arrived with a wrong checksum and was discarded; try again", file.name,
         remote.repo());
  }
  partial.publish_as(blob);
}

}  // namespace octavo::hub
