#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "formats/hub/name.h"
#include "formats/hub/ollama_store.h"
#include "octavo/hub.h"

namespace octavo::hub {

// Which files of a model the caller needs.
enum class Need {
  tokenizer,
  weights,
  weights_or_head,  // An EAGLE-3 head has no tokenizer, and may be a PyTorch file.
};

// Gets a folder with all of a model's files but its weights, and throws if those are not worth downloading.
using Inspection = std::function<void(const std::filesystem::path& folder)>;

// Returns the folder or GGUF file of `model`. That is a path, a name in Ollama's store, or
// org/repo[@revision][:QUANT], in which a cached repository needs no "org/". A hub model whose needed files
// are all cached is used without the network; otherwise they are downloaded.
std::filesystem::path locate_model(const std::string& model, Need need, const DownloadCallback& on_download,
                                   const Inspection& inspect = {});

// As locate_model, but it throws for a model that would have to be downloaded.
std::filesystem::path locate_without_network(const std::string& model);

// The model in Ollama's store that `model` means, if any. A path or a cached hub model comes first.
std::optional<OllamaModel> find_in_ollama(const std::string& model);

// Puts "org/" before the short name of a cached repository, and leaves any other text as it is. Throws if
// several repositories have that short name.
std::string with_organisation(const std::string& model);

// The whole models that the cache holds of one repository, or of all.
std::vector<LocalModel> cached_copies(Name name, Need need);
std::vector<LocalModel> all_cached_copies();

// The cached folder of the repository whose name is that of `model` with `suffix` added. It never uses the
// network.
std::optional<std::filesystem::path> find_cached_sibling(const std::string& model, std::string_view suffix);

// Brings a hub model up to date, and verifies the files that are cached already.
std::filesystem::path update_model(const std::string& model, const DownloadCallback& on_download,
                                   const Inspection& inspect);

}  // namespace octavo::hub
