#pragma once

#include <filesystem>
#include <string>

#include "octavo/options.h"

namespace octavo::hub {

enum class Need {
  tokenizer,
  weights,
  weights_or_head,  // an EAGLE-3 head has no tokenizer, and may be a PyTorch file
};

// The folder or GGUF file for what a user calls a model: a path, org/repo or org/repo:QUANT. A hub model
// whose needed files are all cached is used without the network; otherwise they are downloaded.
std::filesystem::path locate_model(const std::string& model, Need need, const DownloadCallback& on_download);

}  // namespace octavo::hub
