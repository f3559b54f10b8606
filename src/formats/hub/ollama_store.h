#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json.h"
#include "octavo/hub.h"

// Reads Ollama's store, and never writes to it:
//   manifests/HOST/NAMESPACE/NAME/TAG   JSON that lists a model's layers by media type and digest
//   blobs/sha256-DIGEST                 a layer, such as a GGUF file or a system prompt
namespace octavo::hub {

// NOLINTNEXTLINE(bugprone-exception-escape): making an empty Json does not throw
struct OllamaModel {
  std::string name;    // As `ollama list` shows it.
  std::string digest;  // Of the manifest, in hexadecimal.
  std::filesystem::path weights;
  std::filesystem::path adapter, projector;  // Each may be empty.
  std::string system, license;
  formats::Json parameters = formats::Json::object();
  formats::Json messages = formats::Json::array();  // They open every conversation.
};

// The folder that OLLAMA_MODELS names, or else the user's own store, or else that of Ollama's service.
std::filesystem::path ollama_folder();

std::vector<LocalModel> ollama_models();  // Sorted by name.

// As in Ollama, letter case is ignored and the default tag is "latest". Throws if the model is in the store,
// but is damaged or cannot be run.
std::optional<OllamaModel> read_ollama_model(std::string_view name);

}  // namespace octavo::hub
