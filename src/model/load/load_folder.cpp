#include <algorithm>
#include <array>
#include <limits>

#include "base/fail.h"
#include "formats/safetensors.h"
#include "model/family.h"
#include "model/load/loaders.h"
#include "model/load/weight_reader.h"

namespace octavo::model {
namespace {

using formats::Fields;
using formats::Json;

// Where transformers puts the tensors of a text model.
struct Prefixes {
  std::string_view body;        // Before all its names but the LM head's.
  std::string_view lm_head;     // Before the LM head's name.
  std::string_view text_model;  // Tensors without this prefix belong to a vision tower, and are left unread.
};

constexpr std::array kPrefixes{
    // A model that also reads pictures, in the older layout and in the newer one.
    Prefixes{"language_model.model.", "language_model.", "language_model."},
    Prefixes{"model.language_model.", "", "model.language_model."},
    // An embedding model, which is often saved without an LM head.
    Prefixes{"", "", ""},
    Prefixes{"model.", "", ""},
};

void add_end_tokens(const Fields& fields, std::vector<Token>& tokens) {
  // Iterating over a single number visits that number.
  for (const Json& id : fields["eos_token_id"]) {
    if (!id.is_number_integer()) fields.refuse("eos_token_id", "a token id, or a list of them");
    tokens.push_back(id.get<Token>());
  }
}

Sampling read_sampling(const Fields& generation) {
  Sampling sampling;
  sampling.temperature = generation.number("temperature");
  if (generation.boolean("do_sample") == false) sampling.temperature = 0;
  if (const auto top_k = generation.integer("top_k")) {
    sampling.top_k = static_cast<int>(std::clamp<std::int64_t>(*top_k, 0, std::numeric_limits<int>::max()));
  }
  sampling.top_p = generation.number("top_p");
  sampling.min_p = generation.number("min_p");
  sampling.repetition_penalty = generation.number("repetition_penalty");
  sampling.presence_penalty = generation.number("presence_penalty");
  sampling.frequency_penalty = generation.number("frequency_penalty");
  return sampling;
}

GenerationDefaults read_generation_defaults(const std::filesystem::path& folder, const Config& config) {
  const std::filesystem::path path = folder / "generation_config.json";
  const Config generation(formats::read_optional_json_file(path), path.string());
  GenerationDefaults defaults{read_sampling(generation)};
  add_end_tokens(generation, defaults.end_tokens);
  add_end_tokens(config.has("eos_token_id") ? config : config.text_model(), defaults.end_tokens);
  return defaults;
}

void read_safetensors(const formats::Safetensors& files, const std::string& source, TensorLayout layout,
                      Model& model) {
  // If none fits, the last and most usual one names the missing tensor.
  const Prefixes& prefixes = *std::find_if(kPrefixes.begin(), kPrefixes.end() - 1, [&](const Prefixes& some) {
    return files.contains(fmt::format("{}{}.weight", some.body, layout.names.at(Role::embedding)));
  });
  if (prefixes.body.empty()) {
    model.pooling.lacks_head = !layout.tied;
    layout.tied = true;
  }
  const auto prefix = [&](WeightId id) {
    if (id.layer != kNoLayer) return fmt::format("{}layers.{}.", prefixes.body, id.layer);
    return std::string(id.role == Role::lm_head ? prefixes.lm_head : prefixes.body);
  };
  TensorReader tensors([&](std::string_view name) { return files.tensor(name); }, source);
  WeightReader(tensors, layout, prefix, model).read_all();

  std::vector<std::string_view> names = files.tensor_names();
  std::erase_if(names, [&](std::string_view name) { return !name.starts_with(prefixes.text_model); });
  tensors.refuse_unread(names);
}

}  // namespace

Model load_folder(const std::filesystem::path& folder) {
  if (std::error_code error; !std::filesystem::exists(folder / "config.json", error)) {
    fail(ErrorKind::io, "{} has no config.json; give a model's own folder, or the path of a GGUF file",
         folder.string());
  }
  const std::string source = (folder / "config.json").string();
  const Config config(formats::read_json_file(source), source);
  if (config.has("draft_vocab_size")) {
    fail(ErrorKind::bad_file, "{} is an EAGLE-3 head, not a model; give it as the draft of its model",
         folder.string());
  }
  if (!config.has("model_type")) config.refuse("model_type", "the name of the model's architecture");
  const Family family = family_of_model_type(config.string("model_type").value_or(""), source);
  Description description = family.from_config(config);

  Model model{std::move(description.spec)};
  model.spec.family = family.name;
  model.defaults = read_generation_defaults(folder, config);
  const auto files = std::make_shared<const formats::Safetensors>(folder);
  model.pooling = read_pooling(folder);
  model.files = {source};
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().filename().string().find(".safetensors") != std::string::npos)
      model.files.push_back(entry);
  }
  std::ranges::sort(model.files);
  model.storage = files;
  model.evict = [files](std::span<const std::byte> range) { files->evict(range); };
  read_safetensors(*files, folder.string(), std::move(description.tensors), model);
  return model;
}

}  // namespace octavo::model
