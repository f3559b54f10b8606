#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "octavo/options.h"

// Models in the Hugging Face cache, which other tools share.
namespace octavo {

struct CachedModel {
  std::string name;  // org/repo
  std::uint64_t bytes = 0;
  std::filesystem::path folder;
};

// Downloads org/repo[@revision][:QUANT] as the hub has it, and returns its folder or GGUF file.
std::filesystem::path pull_model(const std::string& name, const DownloadCallback& on_download = {});

std::vector<CachedModel> list_models();

struct RemoveOptions {
  bool own_files =
      false;  // Also deletes what was not downloaded, such as a file that was converted in place.
  std::function<void(const std::filesystem::path&)> on_removed;  // Gets each deleted file of a snapshot.
  std::function<void(const std::filesystem::path&)>
      on_kept;  // Gets each file that is kept as the user's own.
};

// Deletes the downloads of org/repo, or only those of a revision or a GGUF file. Returns the bytes freed.
std::uint64_t remove_model(const std::string& name, const RemoveOptions& options = {});

}  // namespace octavo
