#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/os/folder.h"
#include "formats/openvino_ir.h"
#include "formats/safetensors.h"
#include "model/family.h"
#include "model/load/generation_config.h"
#include "model/load/loaders.h"
#include "model/load/mtp_head.h"
#include "model/load/pooling_files.h"
#include "model/load/weight_reader.h"

namespace octavo::model {
namespace {

// Where transformers puts the tensors of a text model.
struct Prefixes {
  std::string_view body;        // Before most of its names.
  std::string_view lm_head;     // Before the names of the LM head and of an assistant's projections.
  std::string_view text_model;  // Tensors without this prefix belong to a vision tower, and are left unread.
};

constexpr std::array kPrefixes{
    // A model that also reads pictures, in the older layout and in the newer one.
    Prefixes{"language_model.model.", "language_model.", "language_model."},
    Prefixes{"model.language_model.", "", "model.language_model."},
    Prefixes{"model.text_model.", "", "model.text_model."},  // SmolVLM
    Prefixes{"bert.", "", "bert."},
    Prefixes{"roberta.", "", "roberta."},
    Prefixes{"backbone.", "", ""},  // Nemotron-H
    // An embedding model, which is often saved without an LM head.
    Prefixes{"", "", ""},
    Prefixes{"model.", "", ""},
};

void read_tensors(const std::shared_ptr<const formats::TensorSet>& files, const std::string& source,
                  TensorLayout layout, const std::optional<MtpLayout>& mtp, Model& model) {
  // If none fits, the last and most usual one names the missing tensor.
  const Prefixes& prefixes = *std::find_if(kPrefixes.begin(), kPrefixes.end() - 1, [&](const Prefixes& some) {
    return files->contains(fmt::format("{}{}.weight", some.body, layout.names.at(Role::embedding)));
  });
  if (prefixes.body.empty() || files->contains("score.weight")) {
    model.pooling.lacks_head |= !layout.tied;
    layout.tied = true;
  }
  const auto prefix = [&](WeightId id) {
    if (id.layer != kNoLayer) return fmt::format("{}{}.{}.", prefixes.body, layout.layers, id.layer);
    return std::string(id.role >= Role::lm_head && id.role <= Role::state_projection ? prefixes.lm_head
                                                                                     : prefixes.body);
  };
  TensorReader tensors(
      [files](std::string_view name) { return files->tensor(name); }, source,
      [files](std::string_view name, std::string_view type) { return files->byte_tensor(name, type); },
      layout.fp8_block);
  tensors.take_integers_from(std::dynamic_pointer_cast<const formats::OpenVinoIr>(files));
  WeightReader(tensors, layout, prefix, model).read_all();
  offer_mtp_head(tensors, layout, mtp, model);
  read_classifier(tensors, std::string(prefixes.body), model);
  for (const char* unused : {"pooler.", "embeddings.position_ids", "embeddings.token_type_ids"})
    layout.unused_prefixes.push_back(std::string(prefixes.body) + unused);

  std::vector<std::string_view> names = files->tensor_names();
  std::erase_if(names, [&](std::string_view name) { return !name.starts_with(prefixes.text_model); });
  tensors.refuse_unread(names, layout.unused_prefixes);
}

bool is_openvino_export(const std::filesystem::path& folder) {
  std::error_code error;
  return std::filesystem::exists(folder / formats::OpenVinoIr::kGraphFile, error) &&
         !formats::Safetensors::is_in(folder);
}

Config read_model_config(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "config.json";
  std::error_code error;
  // transformers would apply it, so the weights without it are not the model that the folder stands for.
  if (std::filesystem::exists(folder / "adapter_config.json", error)) {
    fail(ErrorKind::bad_file,
         "{} has an adapter; give that as lora, and as the model a folder that has only the base model",
         folder.string());
  }
  if (!std::filesystem::exists(path, error)) {
    fail(ErrorKind::io, "{} has no config.json; give a model's own folder, or the path of a GGUF file",
         folder.string());
  }
  formats::Json json = formats::read_json_file(path, /*reads_infinity=*/true);
  // In an export it tells how the graph's weights were made, and the graph itself tells how to read them.
  if (json.is_object() && is_openvino_export(folder)) json.erase("quantization_config");
  return {std::move(json), path.string()};
}

bool has_eagle_config(const Config& config) {
  return config.has("draft_vocab_size") || config.has("transformer_layer_config") ||
         config["architectures"].dump().find("Eagle") != std::string::npos;
}

Description describe_model(const Config& config, const std::filesystem::path& folder) {
  if (!config.has("model_type")) config.refuse("model_type", "the name of the model's architecture");
  const Family family = family_of_model_type(config.string("model_type").value_or(""), config.source());
  Description description = family.from_config(config);
  description.spec.family = family.name;
  if (!is_openvino_export(folder)) return description;
  const ModelSpec& spec = description.spec;
  if (spec.is_recurrent() || spec.is_encoder() || spec.first_experts() != nullptr ||
      spec.family.starts_with("gemma4")) {
    fail(ErrorKind::bad_file,
         "{} is an OpenVINO export of a {} model, whose graph is not read; use the original model or its "
         "GGUF, which run on both backends",
         folder.string(), spec.family);
  }
  description.tensors.norms_lack_one = false;  // The graph has added it.
  return description;
}

}  // namespace

void require_supported(const std::filesystem::path& folder) {
  const Config config = read_model_config(folder);
  if (!has_eagle_config(config)) describe_model(config, folder);
}

Model load_folder(const std::filesystem::path& folder) {
  const Config config = read_model_config(folder);
  if (has_eagle_config(config)) {
    fail(ErrorKind::bad_file, "{} is an EAGLE-3 head, not a model; give it as the draft of its model",
         folder.string());
  }
  Description description = describe_model(config, folder);
  Model model{std::move(description.spec)};
  model.defaults = read_generation_defaults(folder, config);
  const bool is_export = is_openvino_export(folder);
  std::shared_ptr<const formats::TensorSet> files;
  if (is_export) {
    files = std::make_shared<const formats::OpenVinoIr>(folder);
  } else {
    files = std::make_shared<const formats::Safetensors>(folder);
  }
  model.pooling = read_pooling(folder, config, model.spec);
  model.files = {folder / "config.json"};
  base::for_each_file_name(folder, [&](std::string_view name) {
    if (name.find(is_export ? "openvino_model." : ".safetensors") != name.npos)
      model.files.push_back(folder / name);
  });
  std::ranges::sort(model.files);
  model.storage = files;
  model.evict = [files](std::span<const std::byte> range) { files->evict(range); };
  read_tensors(files, folder.string(), std::move(description.tensors), description.mtp, model);
  return model;
}

}  // namespace octavo::model
