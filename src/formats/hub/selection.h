#pragma once

#include <array>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/hub/locate.h"
#include "formats/hub/name.h"

// Which of a repository's files a model needs.
namespace octavo::hub {

inline constexpr std::string_view kShardIndex = "model.safetensors.index.json";

// A model may lack these, but behaves differently if it has them and they are left out.
inline constexpr std::array<std::string_view, 9> kOptionalFiles = {
    "generation_config.json", "tokenizer_config.json", "special_tokens_map.json",
    "chat_template.jinja",    "chat_template.json",    "modules.json",
    "added_tokens.json",      "adapter_config.json",   "additional_chat_templates/tool_use.jinja"};

struct Selection {
  std::filesystem::path path_in(const std::filesystem::path& snapshot) const {
    return gguf.empty() ? snapshot : snapshot / gguf;
  }

  std::vector<std::string> settings;  // The small files of a folder.
  std::vector<std::string> weights;
  std::string gguf;      // The GGUF file to open, or empty for a folder.
  bool sharded = false;  // The shards that kShardIndex names are needed too.
};

// Throws if `files` hold no such model. The error lists the models that they do hold.
Selection select_files(const Name& name, const std::set<std::string>& files, Need need);

// The parts among `files` of the one GGUF file whose name is `name.quant` or ends in it. A download also
// settles for a looser match, which is no ground for deleting a file.
std::vector<std::string> gguf_files_named(const Name& name, const std::set<std::string>& files);

// For each model among the GGUF files, the shortest text after a name's colon that selects it.
std::vector<std::string> gguf_quant_names(const std::set<std::string>& files);

// The shards that an index names. Each must be among `files`.
std::set<std::string> read_shard_names(const std::filesystem::path& index,
                                       const std::set<std::string>& files);

}  // namespace octavo::hub
