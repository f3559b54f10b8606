// A Hugging Face folder: config.json, generation_config.json and safetensors.

#include <limits>
#include <utility>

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

// Gemma 3's larger models keep their text model's settings in text_config, and leave out its defaults.
Json text_settings(Json json, const std::string& source) {
  const Fields config(json, source);
  const auto type = config.string("model_type");
  if (type != "gemma3" && type != "gemma3_text") return json;
  Json text{{"vocab_size", 262208},
            {"num_attention_heads", 8},
            {"num_key_value_heads", 4},
            {"tie_word_embeddings", true},
            {"query_pre_attn_scalar", 256}};
  text.update(json);
  if (!config.object("text_config").empty()) text.update(json["text_config"]);
  if (config.has("eos_token_id")) text["eos_token_id"] = json["eos_token_id"];
  text["model_type"] = "gemma3";
  return text;
}

TensorNames names_for(const Family& family) {
  TensorNames names = kFolderNames;
  if (!family.norms_after) return names;
  names.after_attention_norm = std::exchange(names.mlp_norm, "pre_feedforward_layernorm");
  names.after_mlp_norm = "post_feedforward_layernorm";
  return names;
}

void add_one_to_norms(Model& model) {
  const auto add_one = [](std::initializer_list<std::vector<float>*> norms) {
    for (std::vector<float>* norm : norms) {
      for (float& weight : *norm) weight += 1;
    }
  };
  add_one({&model.final_norm});
  for (LayerWeights& layer : model.layers) {
    add_one({&layer.attention_norm, &layer.mlp_norm, &layer.q_norm, &layer.k_norm,
             &layer.after_attention_norm, &layer.after_mlp_norm});
  }
}

// A model that also sees pictures has its text model under a prefix, and the rest is left unread.
void read_weights(const formats::Safetensors& files, const std::string& source, const Family& family,
                  Model& model) {
  const std::string prefix =
      files.tensor("language_model.model.embed_tokens.weight") ? "language_model." : "";
  TensorNames known = names_for(family);
  // An embedding model is often saved without its head, and then without the prefix of the rest.
  if (files.tensor("embed_tokens.weight")) {
    for (std::string_view* name : {&known.embedding, &known.final_norm, &known.layer_prefix})
      name->remove_prefix(std::string_view("model.").size());
    model.pooling.lacks_head = !std::exchange(model.tied, true);
  }
  WeightReader reader([&](std::string_view name) { return files.tensor(prefix + std::string(name)); }, known,
                      source);
  reader.read(model, family, false);
  std::vector<std::string_view> names;
  for (const std::string_view name : files.tensor_names()) {
    if (name.starts_with(prefix)) names.push_back(name.substr(prefix.size()));
  }
  reader.refuse_unread(names);
  if (family.norms_lack_one) add_one_to_norms(model);
}

}  // namespace

Model load_folder(const std::filesystem::path& folder) {
  if (std::error_code error; !std::filesystem::exists(folder / "config.json", error)) {
    fail(ErrorKind::io, "{} has no config.json; give a model's own folder, or the path of a GGUF file",
         folder.string());
  }
  const std::string source = (folder / "config.json").string();
  const Json json = text_settings(formats::read_json_file(source), source);
  const Fields config(json, source);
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
  model.pooling = read_pooling(folder);
  model.files = {source};
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().filename().string().find(".safetensors") != std::string::npos)
      model.files.push_back(entry);
  }
  std::ranges::sort(model.files);
  model.storage = files;
  model.evict = [files](std::span<const std::byte> range) { files->evict(range); };
  model.tied = config.boolean("tie_word_embeddings").value_or(family.ties_by_default);
  read_weights(*files, folder.string(), family, model);
  if (const auto size = config.number("query_pre_attn_scalar"); size && family.name == "gemma3") {
    if (!(*size > 0)) config.refuse("query_pre_attn_scalar", "above 0");
    divide_scores_by_root_of(*size, model);
  }
  return model;
}

}  // namespace octavo::model
