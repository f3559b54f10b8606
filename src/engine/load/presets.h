#pragma once

#include "engine/load/settings.h"
#include "model/model.h"
#include "octavo/chat.h"

namespace octavo::engine {

// What a model's Modelfile sets, if it comes from Ollama's store. For any other model it is empty.
struct Presets {
  explicit Presets(const std::string& model, const std::function<void(const std::string&)>& on_warning = {});

  // The parameters win over the defaults in the model's own file, and yield to the options.
  void apply(model::GenerationDefaults& defaults, Settings& settings) const;

  // A chat's own system message replaces the preset one. The preset messages follow either.
  Chat open(Chat chat) const;

  Sampling sampling;
  std::vector<std::string> stops;
  std::optional<int> max_tokens, context;
  std::filesystem::path adapter, projector;
  std::string system;
  std::vector<Message> messages;
};

}  // namespace octavo::engine
