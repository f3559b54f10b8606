#pragma once

#include <filesystem>
#include <string>

#include "octavo/options.h"

namespace octavo::hub {

// Which files of a model the caller needs.
enum class Need {
  tokenizer,
  weights,
  weights_or_head,  // An EAGLE-3 head has no tokenizer, and may be a PyTorch file.
};

// Returns the folder or GGUF file of `model`, which is a path, org/repo or org/repo:QUANT. A hub model
// whose needed files are all cached is used without the network; otherwise they are downloaded.
std::filesystem::path locate_model(const std::string& model, Need need, const DownloadCallback& on_download);

}  // namespace octavo::hub
