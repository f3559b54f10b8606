// Finds a model's tower, and chooses its reader.

#include "model/tower.h"

#include "base/fail.h"
#include "base/os/folder.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "formats/gguf.h"
#include "formats/safetensors.h"
#include "model/towers/tower_files.h"

namespace octavo::model {
namespace {

namespace fs = std::filesystem;
using TowerReader = Tower (*)(const TowerFiles&);

// `kind` is a config's model_type, an mmproj file's projector type, or the architecture of Ollama's bundle.
TowerReader tower_reader_for(std::string_view kind) {
  if (kind == "idefics3" || kind == "smolvlm") return read_smolvlm_tower;
  if (kind == "gemma3") return read_gemma3_tower;
  if (kind == "gemma4" || kind == "gemma4v") return read_gemma4_tower;
  if (kind.starts_with("qwen3_5") || kind.starts_with("qwen35") || kind == "qwen3vl_merger")
    return read_qwen3_5_tower;
  return nullptr;
}

template <class File>
Tower read_tower(TowerReader reader, const TowerFiles& files, const std::shared_ptr<const File>& file) {
  Tower tower = reader(files);
  tower.encoder.storage = file;
  tower.encoder.evict = [file](std::span<const std::byte> range) { file->evict(range); };
  return tower;
}

void read_channel_statistics(const Config& processor, Tower& tower) {
  if (processor.boolean("do_normalize") != true) return;
  for (const auto& [key, values] : {std::pair("image_mean", &tower.mean), {"image_std", &tower.deviation}}) {
    const formats::Json& given = processor[key];
    if (given.is_null()) continue;
    if (!given.is_array() || given.size() != values->size() ||
        !std::all_of(given.begin(), given.end(), std::mem_fn(&formats::Json::is_number)))
      processor.refuse(key, "three numbers");
    *values = given;
  }
}

std::optional<Tower> load_folder_tower(const fs::path& folder, std::optional<int> max_tokens) {
  const Config config(formats::read_json_file(folder / "config.json", /*reads_infinity=*/true),
                      (folder / "config.json").string());
  const TowerReader reader = tower_reader_for(config.string("model_type").value_or(""));
  if (reader == nullptr || !config.has("vision_config") || !formats::Safetensors::is_in(folder))
    return std::nullopt;
  const Config newer = Config::of_optional_file(folder / "processor_config.json");
  const auto file = std::make_shared<const formats::Safetensors>(folder);
  TensorReader tensors([file](std::string_view name) { return file->tensor(name); }, folder.string());
  TowerFiles files{
      tensors,
      file->tensor_names(),
      config.section("vision_config").with_defaults({{"mm_tokens_per_image", config["mm_tokens_per_image"]}}),
      newer.has("image_processor") ? newer.section("image_processor")
                                   : Config::of_optional_file(folder / "preprocessor_config.json"),
      /*is_gguf=*/false,
      max_tokens};
  std::erase_if(files.names, [](std::string_view name) {
    return std::ranges::none_of(std::array{"vision", "visual", "connector", "multi_modal"},
                                [&](const char* word) { return name.find(word) != name.npos; });
  });
  if (files.names.empty()) return std::nullopt;
  Tower tower = read_tower(reader, files, file);
  read_channel_statistics(files.processor, tower);
  return tower;
}

Config read_gguf_tower_settings(const formats::GgufFile& file, std::string_view architecture) {
  formats::Json settings = formats::Json::object();
  for (const char* key :
       {"embedding_length", "feed_forward_length", "block_count", "attention.head_count", "image_size",
        "patch_size", "preproc_image_size", "projector.scale_factor", "spatial_merge_size"}) {
    if (const auto value = file.integer(fmt::format("{}.vision.{}", architecture, key)); value > 0)
      settings[key] = *value;
  }
  if (const auto tokens = file.integer(fmt::format("{}.mm.tokens_per_image", architecture)); tokens > 0)
    settings["tokens_per_image"] = *tokens;
  if (const auto epsilon = file.number(fmt::format("{}.vision.attention.layer_norm_epsilon", architecture));
      epsilon > 0)
    settings["attention.layer_norm_epsilon"] = *epsilon;
  return {std::move(settings), file.path().string()};
}

std::optional<Tower> load_gguf_tower(const formats::ModelSource& source, std::optional<int> max_tokens) {
  const fs::path& path = source.path;
  const auto file = std::make_shared<const formats::GgufFile>(source);
  const std::string_view architecture = file->string("general.architecture").value_or("");
  TensorReader tensors([file](std::string_view name) { return file->tensor(name); }, path.string());
  std::vector<std::string_view> names = file->tensor_names();
  std::erase_if(names,
                [](std::string_view name) { return !name.starts_with("v.") && !name.starts_with("mm."); });
  if (names.empty()) return std::nullopt;
  const std::string_view kind = file->string("clip.vision.projector_type")
                                    .value_or(file->string("clip.projector_type").value_or(architecture));
  const TowerReader reader = tower_reader_for(kind);
  if (reader == nullptr) {
    fail(ErrorKind::bad_file,
         "{}: the picture tower '{}' is not supported; those of SmolVLM, Qwen3.5, Gemma 3 and Gemma 4 are",
         path.string(), base::printable(kind));
  }
  return read_tower(reader,
                    {tensors, names, read_gguf_tower_settings(*file, architecture),
                     Config(formats::Json(), ""), /*is_gguf=*/true, max_tokens},
                    file);
}

// Whether an mmproj file's name fits the model's, or names no model at all, as in mmproj-F16.gguf.
bool is_mmproj_of(const fs::path& file, const fs::path& model) {
  constexpr std::string_view kMark = "mmproj", kSeparators = "-._";
  std::string name = base::ascii_lower(file.filename().string());
  if (!name.ends_with(".gguf") || name.find(kMark) == name.npos) return false;
  name.erase(name.rfind('.')).erase(name.find(kMark), kMark.size());
  name.erase(std::min(name.find_last_of("-."), name.size()));  // Its precision.
  name.erase(0, name.find_first_not_of(kSeparators));
  name.erase(name.find_last_not_of(kSeparators) + 1);
  return name == "model" || base::ascii_lower(model.filename().string()).starts_with(name);
}

fs::path find_mmproj(const fs::path& model) {
  std::vector<fs::path> found;
  const fs::path folder = fs::absolute(model).parent_path();
  base::for_each_file_name(folder, [&](std::string_view name) {
    if (is_mmproj_of(folder / name, model)) found.push_back(folder / name);
  });
  return found.empty() ? fs::path() : std::ranges::min(found);
}

}  // namespace

std::optional<Tower> load_tower(const formats::ModelSource& model, const fs::path& mmproj,
                                std::optional<int> max_tokens) {
  if (!mmproj.empty()) {
    if (std::optional<Tower> tower = load_gguf_tower(mmproj, max_tokens)) return tower;
    fail(ErrorKind::bad_file, "{} holds no picture tower; give the model's mmproj file", mmproj.string());
  }
  if (model.is_folder()) return load_folder_tower(model.path, max_tokens);
  if (std::optional<Tower> bundled = load_gguf_tower(model, max_tokens)) return bundled;
  const fs::path beside = model.memory ? fs::path() : find_mmproj(model.path);
  return beside.empty() ? std::nullopt : load_gguf_tower(beside, max_tokens);
}

}  // namespace octavo::model
