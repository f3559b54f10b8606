// A Hugging Face folder: config.json, generation_config.json and safetensors.

#include <limits>

#include "base/fail.h"
#include "formats/safetensors.h"
#include "model/folder_spec.h"

namespace octavo::model {
namespace {

using formats::Fields;
using formats::Json;

void add_end_tokens(const Fields& fields, std::vector<Token>& tokens) {
  // Iterating over a lone number visits that number.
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

}  // namespace

Model load_folder(const std::filesystem::path& folder) {
  if (std::error_code error; !std::filesystem::exists(folder / "config.json", error)) {
    fail(ErrorKind::io, "{} has no config.json; give a model's own folder, or the path of a GGUF file",
         folder.string());
  }
  const Json json = formats::read_json_file(folder / "config.json");
  const Fields config(json, (folder / "config.json").string());
  if (config.has("draft_vocab_size")) {
    fail(ErrorKind::bad_file, "{} is an EAGLE-3 head, not a model; give it as the draft of its model",
         folder.string());
  }
  if (!config.has("model_type")) config.refuse("model_type", "the name of the model's architecture");
  const Family& family = find_family(config.string("model_type").value_or(""), config.source());

  Model model{read_folder_spec(json, config, family)};
  const Json generation_json = formats::read_optional_json_file(folder / "generation_config.json");
  const Fields generation(generation_json, (folder / "generation_config.json").string());
  model.defaults.sampling = read_sampling(generation);
  add_end_tokens(generation, model.defaults.end_tokens);
  add_end_tokens(config, model.defaults.end_tokens);

  const auto files = std::make_shared<const formats::Safetensors>(folder);
  model.storage = files;
  model.evict = [files](std::span<const std::byte> range) { files->evict(range); };
  model.tied = config.boolean("tie_word_embeddings").value_or(false);
  WeightReader reader([&](std::string_view name) { return files->tensor(name); }, kFolderNames,
                      folder.string());
  reader.read(model, family, false);
  reader.refuse_unread(files->tensor_names());
  return model;
}

}  // namespace octavo::model
