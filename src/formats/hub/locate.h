#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "octavo/options.h"

namespace octavo::hub {

// Which files of a model the caller needs.
enum class Need {
  tokenizer,
  weights,
  weights_or_head,  // An EAGLE-3 head has no tokenizer, and may be a PyTorch file.
};

// Gets a folder with all of a model's files but its weights, and throws if those are not worth downloading.
using Inspection = std::function<void(const std::filesystem::path& folder)>;

// Returns the folder or GGUF file of `model`, which is a path or org/repo[@revision][:QUANT]. A hub model
// whose needed files are all cached is used without the network; otherwise they are downloaded.
std::filesystem::path locate_model(const std::string& model, Need need, const DownloadCallback& on_download,
                                   const Inspection& inspect = {});

// The cached folder of the repository whose name is that of `model` with `suffix` added. It never uses the
// network.
std::optional<std::filesystem::path> find_cached_sibling(const std::string& model, std::string_view suffix);

// Brings a hub model up to date, and verifies the files that are cached already.
std::filesystem::path update_model(const std::string& model, const DownloadCallback& on_download,
                                   const Inspection& inspect);

}  // namespace octavo::hub
