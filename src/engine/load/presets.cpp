#include "engine/load/presets.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text_file.h"
#include "formats/hub/locate.h"
#include "options/sampling.h"

namespace octavo::engine {
namespace {

// These say how Ollama runs a model, and leave its answers alone.
constexpr auto kRunnerParameters = std::to_array<std::string_view>(
    {"num_keep", "num_batch", "num_gpu", "main_gpu", "num_thread", "use_mmap", "use_mlock", "low_vram"});

// Returns whether the parameter is understood.
bool read_parameter(const std::string& key, const formats::Json& value, Presets& presets) {
  const auto if_positive = [&] { return value.get<int>() > 0 ? std::optional<int>(value) : std::nullopt; };
  bool is_sampling = false;
  options::for_each_sampling_option([&]<class Number>(const options::SamplingOption<Number>& option) {
    if (key != option.key && key != option.synonym) return;
    is_sampling = true;
    if (key != "seed" || value != -1) presets.sampling.*option.field = value.get<Number>();
  });
  if (key == "stop") {
    presets.stops = value;
    std::erase(presets.stops, "");
  } else if (key == "num_predict") {
    presets.max_tokens = if_positive();
  } else if (key == "num_ctx") {
    presets.context = if_positive();
  } else {
    return is_sampling || value == 0 || std::ranges::count(kRunnerParameters, key) > 0;
  }
  return true;
}

}  // namespace

Presets::Presets(const std::string& model, const std::function<void(const std::string&)>& on_warning) {
  const std::optional<hub::OllamaModel> stored = model.empty() ? std::nullopt : hub::find_in_ollama(model);
  if (!stored) return;
  system = stored->system;
  adapter = stored->adapter;
  projector = stored->projector;
  try {
    for (const formats::Json& message : stored->messages)
      messages.push_back({message.at("role"), message.at("content")});
    for (const auto& item : stored->parameters.items()) {
      if (!read_parameter(item.key(), item.value(), *this) && on_warning)
        on_warning(fmt::format("the parameter {} of {} is not applied", base::printable(item.key()), model));
    }
  } catch (const formats::Json::exception&) {
    fail(ErrorKind::bad_file, "the parameters or messages of {} are damaged; pull or create it again", model);
  }
  if (sampling.repetition_penalty && !sampling.repeat_last_n)
    sampling.repeat_last_n = options::kOllamaRepeatLastN;
}

void Presets::apply(model::GenerationDefaults& defaults, Settings& settings) const {
  options::for_each_sampling_option([&](const auto& option) {
    if (sampling.*option.field) defaults.sampling.*option.field = sampling.*option.field;
  });
  defaults.stop_strings.insert(defaults.stop_strings.end(), stops.begin(), stops.end());
  if (max_tokens) defaults.max_new_tokens = max_tokens;
  if (!adapter.empty()) settings.adapters.emplace("", adapter);
  if (!settings.context) settings.context = context;
}

Chat Presets::open(Chat chat) const {
  std::vector<Message>& all = chat.messages;
  const auto is_system = [](const Message& message) { return message.role == "system"; };
  if (!system.empty() && (all.empty() || !is_system(all.front())))
    all.insert(all.begin(), {"system", system});
  all.insert(std::ranges::find_if_not(all, is_system), messages.begin(), messages.end());
  return chat;
}

}  // namespace octavo::engine
