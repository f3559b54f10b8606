#include "model/load/adapter_files.h"

#include <cmath>

#include "base/fail.h"
#include "base/text_file.h"
#include "formats/gguf.h"
#include "formats/safetensors.h"
#include "model/load/config.h"
#include "model/load/tensor_reader.h"

namespace octavo::model {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxRank = 1024;

struct PairSuffixes {
  std::string_view down, up;
};

// Reads every pair of tensors. `scale_of` takes a matrix's name and its rank.
template <class File, class Scale>
std::map<std::string, LowRank> read_pairs(const File& file, const fs::path& path, PairSuffixes suffixes,
                                          const Scale& scale_of) {
  TensorReader tensors([&](std::string_view name) { return file.tensor(name); }, path.string());
  std::map<std::string, LowRank> changes;
  for (const std::string_view name : file.tensor_names()) {
    if (name.ends_with(suffixes.up)) continue;
    const bool is_in_tower = name.find("vision_") != name.npos || name.find("visual.") != name.npos;
    if (!name.ends_with(suffixes.down) || is_in_tower) {
      fail(ErrorKind::bad_file,
           "{} has {}, which is no plain LoRA of a text model; merge the adapter into its model",
           path.string(), base::printable(name));
    }
    const std::string stem(name.substr(0, name.size() - suffixes.down.size())), down(name),
        up = stem + std::string(suffixes.up);
    const int rank = checked_size(tensors.shape_of(down).front(), path.string(), "the rank", kMaxRank);
    LowRank& change =
        changes[common_tensor_name(stem)] = {rank, tensors.flat(down, {rank, tensors.shape_of(down).back()}),
                                             tensors.flat(up, {tensors.shape_of(up).front(), rank})};
    const auto scale = static_cast<float>(scale_of(stem, rank));
    for (float& weight : change.up) weight *= scale;
  }
  tensors.refuse_unread(file.tensor_names());
  if (changes.empty()) fail(ErrorKind::bad_file, "{} changes no matrix; give a LoRA", path.string());
  return changes;
}

// A key of PEFT's alpha_pattern is the end of a module's name.
double peft_alpha(const Config& config, const std::string& module) {
  const formats::Fields pattern = config.object("alpha_pattern");
  for (const auto& entry : config["alpha_pattern"].items()) {
    if (entry.key().find_first_of("^$*+?[(|\\") != std::string::npos)
      config.refuse("alpha_pattern", "made of plain names");
    if (module.ends_with("." + entry.key())) return pattern.number(entry.key()).value_or(0);
  }
  return config.number("lora_alpha").value_or(8);
}

AdapterFile read_peft(const fs::path& weights) {
  const fs::path settings = weights.parent_path() / "adapter_config.json";
  if (std::error_code error; !fs::exists(weights, error) || !fs::exists(settings, error)) {
    fail(ErrorKind::io,
         "{} lacks adapter_model.safetensors or adapter_config.json; give the folder that PEFT saved, or a "
         "GGUF file",
         weights.parent_path().string());
  }
  const Config config(formats::read_json_file(settings), settings.string());
  if (config.string("peft_type").value_or("LORA") != "LORA") config.refuse("peft_type", "LORA");
  for (const char* key : {"use_dora", "fan_in_fan_out", "use_qalora"}) {
    if (config.boolean(key) == true) config.refuse(key, "false");
  }
  for (const char* key : {"alora_invocation_tokens", "layer_replication"}) {
    if (config.has(key)) config.refuse(key, "null");
  }
  const bool is_rank_stabilised = config.boolean("use_rslora").value_or(false);
  const auto scale_of = [&](const std::string& module, int rank) {
    return peft_alpha(config, module) / (is_rank_stabilised ? std::sqrt(rank) : rank);
  };
  return {.changes = read_pairs(formats::Safetensors::of_file(weights), weights,
                                {".lora_A.weight", ".lora_B.weight"}, scale_of),
          .files = {settings, weights}};
}

AdapterFile read_gguf_adapter(const fs::path& path) {
  const formats::GgufFile file(path);
  if (file.string("adapter.type") != "lora" || file.is_array("adapter.alora.invocation_tokens"))
    fail(ErrorKind::bad_file, "{} is no plain LoRA; convert one with llama.cpp's convert_lora_to_gguf.py",
         path.string());
  const double alpha = file.number("adapter.lora.alpha").value_or(0);
  const auto scale_of = [&](const std::string& /*matrix*/, int rank) {
    return alpha == 0 ? 1 : alpha / rank;
  };
  const std::string_view architecture = file.string("general.architecture").value_or("");
  return {.changes = read_pairs(file, path, {".lora_a", ".lora_b"}, scale_of),
          .is_interleaved = architecture == "llama" || architecture == "smollm3" ||
                            architecture.starts_with("mistral") || architecture.starts_with("granite"),
          .files = {path}};
}

}  // namespace

AdapterFile read_adapter_file(const fs::path& path) {
  if (std::error_code error; fs::is_directory(path, error))
    return read_peft(path / "adapter_model.safetensors");
  return path.extension() == ".safetensors" ? read_peft(fs::absolute(path)) : read_gguf_adapter(path);
}

std::string common_tensor_name(std::string_view tensor) {
  if (tensor.ends_with(".weight")) tensor = tensor.substr(0, tensor.rfind('.'));
  if (tensor.ends_with("lm_head")) return "output";
  std::string name(tensor.substr(std::min(tensor.find_first_of("0123456789"), tensor.size())));
  if (name.empty()) return std::string(tensor);
  for (const auto& [in_folder, in_gguf] :
       {std::pair<std::string_view, std::string_view>(".self_attn.q_proj", ".attn_q"),
        {".self_attn.k_proj", ".attn_k"},
        {".self_attn.v_proj", ".attn_v"},
        {".self_attn.qkv_proj", ".attn_qkv"},
        {".self_attn.o_proj", ".attn_output"},
        {".mlp.gate_proj", ".ffn_gate"},
        {".mlp.up_proj", ".ffn_up"},
        {".mlp.gate_up_proj", ".ffn_up"},
        {".mlp.down_proj", ".ffn_down"}}) {
    if (name.ends_with(in_folder)) name.replace(name.size() - in_folder.size(), in_folder.size(), in_gguf);
  }
  return name;
}

}  // namespace octavo::model
