#include "formats/hub/ollama_store.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/os/environment.h"
#include "base/os/folder.h"
#include "base/sha256.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "formats/hub/name.h"

namespace octavo::hub {
namespace {

namespace fs = std::filesystem;

constexpr int kManifestDepth = 4;
constexpr std::string_view kLayerPrefix = "application/vnd.ollama.image.";

std::string without_default_source(std::string name) {
  for (const std::string_view prefix : {"registry.ollama.ai/", "library/"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  return name;
}

void add_manifests(const fs::path& folder, const std::string& name, int depth,
                   std::map<std::string, fs::path>& manifests) {
  base::for_each_file_name(folder, [&](std::string_view entry) {
    if (entry.starts_with('.') || !base::is_utf8(entry)) return;
    if (depth == kManifestDepth) {
      manifests[without_default_source(fmt::format("{}:{}", name, entry))] = folder / entry;
    } else {
      add_manifests(folder / entry, fmt::format("{}{}{}", name, depth > 1 ? "/" : "", entry), depth + 1,
                    manifests);
    }
  });
}

// The manifests' paths, by their models' names.
std::map<std::string, fs::path> all_manifests() {
  std::map<std::string, fs::path> manifests;
  add_manifests(ollama_folder() / "manifests", "", 1, manifests);
  return manifests;
}

fs::path blob_of(const formats::Json& layer, const std::string& model) {
  constexpr std::string_view kPrefix = "sha256:";
  const std::string digest = layer.at("digest");
  if (!digest.starts_with(kPrefix) || !is_hex(digest.substr(kPrefix.size()), kSha256Digits))
    fail(ErrorKind::bad_file, "Ollama's manifest of {} has a malformed digest; pull it again", model);
  fs::path blob = ollama_folder() / "blobs" / ("sha256-" + digest.substr(kPrefix.size()));
  if (std::error_code error; !fs::exists(blob, error))
    fail(ErrorKind::io, "Ollama's store lacks a part of {0}; run: ollama pull {0}", model);
  return blob;
}

void read_layer(const formats::Json& layer, OllamaModel& model) {
  const std::string type = layer.at("mediaType");
  const std::string kind = type.starts_with(kLayerPrefix) ? type.substr(kLayerPrefix.size()) : "";
  if (kind == "model") model.weights = blob_of(layer, model.name);
  if (kind == "system") model.system = base::read_text_file(blob_of(layer, model.name));
  if (kind == "license") model.license += base::read_text_file(blob_of(layer, model.name));
  if (kind == "params") model.parameters.update(formats::read_json_file(blob_of(layer, model.name)));
  if (kind == "messages") model.messages = formats::read_json_file(blob_of(layer, model.name));
  if (kind == "projector") model.projector = blob_of(layer, model.name);
  if (kind == "adapter" && !std::exchange(model.adapter, blob_of(layer, model.name)).empty())
    fail(ErrorKind::bad_file,
         "{} has several adapters, and Octavo applies one; merge the others into its model", model.name);
}

OllamaModel read_manifest(const std::string& name, const fs::path& path) {
  const std::string text = base::read_text_file(path);
  OllamaModel model{.name = name, .digest = base::to_hex(base::Sha256().add(text).digest())};
  try {
    const formats::Json manifest = formats::parse_json(text, path.string());
    for (const formats::Json& layer : manifest.at("layers")) read_layer(layer, model);
  } catch (const formats::Json::exception&) {
    fail(ErrorKind::bad_file, "Ollama's manifest of {} is damaged; pull it again", name);
  }
  if (model.weights.empty())
    fail(ErrorKind::bad_file, "{} has no GGUF file in Ollama's store; choose a model that runs locally",
         name);
  return model;
}

}  // namespace

fs::path ollama_folder() {
  if (const std::string named = base::variable("OLLAMA_MODELS"); !named.empty()) return named;
  const std::string home = base::home_folder_of("");
  const fs::path own = fs::path(home.empty() ? "/" : home) / ".ollama/models";
  const fs::path of_service = "/usr/share/ollama/.ollama/models";
  std::error_code error;
  return !fs::exists(own / "manifests", error) && fs::exists(of_service, error) ? of_service : own;
}

std::vector<LocalModel> ollama_models() {
  std::vector<LocalModel> models;
  std::error_code error;
  for (const auto& [name, path] : all_manifests())
    models.push_back({name, name, fs::last_write_time(path, error)});
  return models;
}

std::optional<OllamaModel> read_ollama_model(std::string_view name) {
  const std::string wanted = without_default_source(base::ascii_lower(name));
  for (const auto& [stored, path] : all_manifests()) {
    const std::string lower = base::ascii_lower(stored);
    if (lower == wanted || lower == wanted + ":latest") return read_manifest(stored, path);
  }
  return std::nullopt;
}

}  // namespace octavo::hub
