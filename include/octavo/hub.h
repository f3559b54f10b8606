#pragma once

#include <cstdint>
#include <ctime>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "octavo/options.h"

// Models on this machine: in the Hugging Face cache, which other tools share, and in Ollama's store.
namespace octavo {

// A file in the weight cache.
struct PackedWeights {
  std::filesystem::path file;
  std::filesystem::path source;  // The model's file that it was packed from. Empty if that is not known.
  std::uint64_t bytes = 0;
};

struct CachedModel {
  std::string name;  // org/repo
  std::uint64_t bytes = 0;
  std::filesystem::path folder;
  bool is_complete = false;            // It has all the files of a model or an EAGLE-3 head.
  std::uint64_t unfinished_bytes = 0;  // The part of `bytes` that is in unfinished downloads.
  std::vector<PackedWeights> packed;   // These are not counted in `bytes`.
};

// Downloads org/repo[@revision][:QUANT] as the hub has it, and returns its folder or GGUF file.
std::filesystem::path pull_model(const std::string& name, const DownloadCallback& on_download = {});

// Of the options, these two use only weight_cache.
std::vector<CachedModel> list_models(const Options& options = {});
std::vector<PackedWeights> list_packed_weights(const Options& options = {});

struct RemoveOptions {
  bool own_files =
      false;  // Also deletes what was not downloaded, such as a file that was converted in place.
  std::function<void(const std::filesystem::path&)> on_removed;  // Gets each deleted file of a snapshot.
  std::function<void(const std::filesystem::path&)>
      on_kept;     // Gets each file that is kept as the user's own.
  Options caches;  // Its weight_cache says where the packed weights are.
};

// Deletes the downloads of org/repo, or only those of a revision or a GGUF file, and the weights that
// were packed from them. Returns the bytes freed.
std::uint64_t remove_model(const std::string& name, const RemoveOptions& options = {});

// Deletes only the packed weights of any model. They are packed again when it is next loaded.
std::uint64_t remove_packed_weights(const std::string& model, const Options& options = {});

struct LocalModel {
  std::string name;                          // org/repo, org/repo:QUANT or Ollama's name:tag.
  std::string source;                        // An Engine opens this without the network.
  std::filesystem::file_time_type modified;  // It changes when Ollama replaces the model.

  bool operator==(const LocalModel&) const = default;
};

// The whole models in the Hugging Face cache and in Ollama's store. Octavo may not support them all.
std::vector<LocalModel> find_local_models();

struct ModelSummary {
  std::filesystem::path path;  // A folder or a GGUF file.
  std::string family;
  std::string quantisation;  // The type that most weights have in the files, such as Q4_K or BF16.
  std::uint64_t parameters = 0, file_bytes = 0;
  std::time_t modified = 0;
  std::string digest;  // 64 hexadecimal digits, which change when the files do.
  int context = 0, hidden_size = 0, vocabulary_size = 0;
  bool generates = false, embeds = false;                  // What it was trained for.
  std::uint64_t weight_bytes = 0, kv_bytes_per_token = 0;  // Estimates of what an Engine would take.
  // From the Modelfile of a model in Ollama's store. `presets` is its parameters, as a JSON object.
  std::string system, license, presets = "{}";
  bool ranks = false, sees = false;
};

// Describes a model as these options would load it, without reading its weights. As an Engine does, it
// downloads a hub model that is not cached, and throws if the model is not supported.
ModelSummary summarise_model(const std::string& model, const Options& options = {});

}  // namespace octavo
