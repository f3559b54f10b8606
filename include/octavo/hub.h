#pragma once

#include <cstdint>
#include <filesystem>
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

// Downloads the current revision of org/repo or org/repo:QUANT, and returns its folder or GGUF file.
std::filesystem::path pull_model(const std::string& name, const DownloadCallback& on_download = {});

std::vector<CachedModel> list_models();

// Returns the bytes freed.
std::uint64_t remove_model(const std::string& name);

}  // namespace octavo
