#include "formats/hub/selection.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "base/fail.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "formats/json.h"
#include "formats/openvino_ir.h"

namespace octavo::hub {
namespace {

constexpr std::string_view kGguf = ".gguf";

// These matter only to encoders and towers. A cached copy counts as whole without knowing of them.
constexpr std::array<std::string_view, 4> kLaterOptionalFiles{
    "sentence_bert_config.json", "config_sentence_transformers.json", "preprocessor_config.json",
    "processor_config.json"};

// A split file's name ends in -00001-of-00003.gguf.
struct GgufName {
  std::string stem;
  int parts = 0;  // 0 if the file is not split.
};

GgufName parse_gguf_name(const std::string& file) {
  constexpr std::size_t kSuffix = std::string_view("-00001-of-00003").size();
  GgufName name{file.substr(0, file.size() - kGguf.size())};
  if (name.stem.size() <= kSuffix) return name;
  const std::string suffix = name.stem.substr(name.stem.size() - kSuffix);
  std::string shape = suffix;
  std::replace_if(
      shape.begin(), shape.end(), [](char c) { return c >= '0' && c <= '9'; }, '0');
  if (shape != "-00000-of-00000") return name;
  std::from_chars(suffix.data() + kSuffix - 5, suffix.data() + kSuffix, name.parts);
  name.stem.resize(name.stem.size() - kSuffix);
  return name;
}

using GgufFiles = std::map<std::string, std::string>;  // The first part of each, by stem.

// Picture towers are left out.
GgufFiles all_ggufs(const std::set<std::string>& files) {
  GgufFiles ggufs;
  for (const std::string& file : files) {
    const std::string lower = base::ascii_lower(file);
    if (!lower.ends_with(kGguf) || lower.find("mmproj") != lower.npos) continue;
    const GgufName name = parse_gguf_name(file);
    if (name.parts == 0 || !ggufs.contains(name.stem)) ggufs[name.stem] = file;
  }
  return ggufs;
}

// Whether a file's own name marks it as a drafter or as an importance matrix, at its start or further on.
enum class CompanionMark { none, inside, at_start };

CompanionMark companion_mark(const std::string& file) {
  const std::string own_name = file.substr(file.rfind('/') + 1);
  CompanionMark found = CompanionMark::none;
  for (const std::string_view mark : {"dflash-", "dspark-", "mtp-", "eagle3-", "imatrix"}) {
    if (base::ascii_lower(own_name).starts_with(mark)) return CompanionMark::at_start;
    if (own_name.find(mark) != own_name.npos) found = CompanionMark::inside;
  }
  return found;
}

// The files that hold a model. A mark inside a name counts unless every model has one.
GgufFiles gguf_models(const std::set<std::string>& files) {
  GgufFiles unmarked, marked_inside;
  for (const auto& entry : all_ggufs(files)) {
    const CompanionMark mark = companion_mark(entry.second);
    if (mark != CompanionMark::at_start)
      (mark == CompanionMark::none ? unmarked : marked_inside).insert(entry);
  }
  return unmarked.empty() ? marked_inside : unmarked;
}

std::vector<std::string> first_parts(const GgufFiles& ggufs) {
  std::vector<std::string> names;
  names.reserve(ggufs.size());
  for (const auto& entry : ggufs) names.push_back(entry.second);
  return names;
}

// Where in a file's name the requested quantisation appears, from the worst match to the best.
enum class QuantMatch { none, inner_word, last_word, whole_name };

// An underscore does not end a word, so Q4_0 does not match Q4_0_8_8.
QuantMatch match_quality(const std::string& stem, const std::string& file, const std::string& quant) {
  const std::string lower = base::ascii_lower(stem);
  if (quant == lower || quant == base::ascii_lower(file)) return QuantMatch::whole_name;
  QuantMatch quality = QuantMatch::none;
  for (auto at = lower.find(quant); at != lower.npos; at = lower.find(quant, at + 1)) {
    if (at > 0 && std::string_view("-._/").find(lower[at - 1]) == lower.npos) continue;
    const auto end = at + quant.size();
    if (end == lower.size()) return QuantMatch::last_word;
    if (std::string_view("-./").find(lower[end]) != lower.npos) quality = QuantMatch::inner_word;
  }
  return quality;
}

std::vector<std::string> best_matches(const GgufFiles& models, std::string_view quant,
                                      QuantMatch best_quality = QuantMatch::inner_word) {
  std::vector<std::string> best;
  for (const auto& [stem, file] : models) {
    const QuantMatch quality = match_quality(stem, file, base::ascii_lower(quant));
    if (quality > best_quality) best.clear();
    if (quality >= best_quality) best.push_back(file);
    best_quality = std::max(best_quality, quality);
  }
  return best;
}

std::string only_match(const Name& name, const std::vector<std::string>& matches) {
  if (matches.size() > 1) {
    Name example = name;
    example.quant = matches.front();
    fail(ErrorKind::io, "{} could mean {}; choose one, as in {}", name.text(), fmt::join(matches, ", "),
         example.text());
  }
  return matches.front();
}

std::string choose_gguf(const Name& name, const std::set<std::string>& files) {
  const GgufFiles all = all_ggufs(files), models = gguf_models(files);
  if (all.empty()) {
    fail(ErrorKind::io,
         "{} has no GGUF files; leave out ':{}', and choose the precision with the weights option", name.repo,
         name.quant);
  }
  std::vector<std::string> matches;
  if (!name.quant.empty()) {
    matches = best_matches(all, name.quant, QuantMatch::whole_name);
    if (matches.empty()) matches = best_matches(models, name.quant);
    if (matches.empty()) {
      fail(ErrorKind::io, "{} has no {} model; it has {}", name.repo, name.quant,
           fmt::join(first_parts(all), ", "));
    }
  } else {
    for (const char* quant : {"Q8_0", "Q4_K_M", "Q4_0", "F16", "BF16", "F32"}) {
      if (matches.empty()) matches = best_matches(models, quant);
    }
    if (matches.empty()) matches = first_parts(models);
  }
  return only_match(name, matches);
}

std::vector<std::string> select_gguf(const Name& name, const std::set<std::string>& files) {
  const std::string first = choose_gguf(name, files);
  const GgufName parsed = parse_gguf_name(first);
  if (parsed.parts == 0) return {first};

  std::vector<std::string> parts;
  for (int part = 1; part <= parsed.parts; ++part) {
    parts.push_back(fmt::format("{}-{:05}-of-{:05}{}", parsed.stem, part, parsed.parts,
                                first.substr(first.size() - kGguf.size())));
    if (!files.contains(parts.back())) fail(ErrorKind::io, "{} lacks {}", name.repo, parts.back());
  }
  return parts;
}

// Returns nothing if the repository has no picture tower.
std::string choose_mmproj(const std::set<std::string>& files) {
  for (const char* ending : {"q8_0.gguf", "f16.gguf", ".gguf"}) {
    for (const std::string& file : files) {
      const std::string lower = base::ascii_lower(file);
      if (lower.find("mmproj") != lower.npos && lower.ends_with(ending)) return file;
    }
  }
  return "";
}

}  // namespace

std::vector<std::string> gguf_files_named(const Name& name, const std::set<std::string>& files) {
  const std::string quant = base::ascii_lower(name.quant);
  const GgufFiles all = all_ggufs(files);
  std::vector<std::string> matches;
  for (const auto& [stem, file] : all) {
    const QuantMatch quality = match_quality(stem, file, quant);
    if (quality == QuantMatch::whole_name ||
        (quality == QuantMatch::last_word && companion_mark(file) == CompanionMark::none)) {
      matches.push_back(file);
    }
  }
  if (matches.empty()) {
    fail(ErrorKind::io, "{} has no {} file{}{}", name.repo, name.quant,
         all.empty() ? "" : "; after the colon, give one of these whole names: ",
         fmt::join(first_parts(all), ", "));
  }
  const std::string stem = parse_gguf_name(only_match(name, matches)).stem;
  std::vector<std::string> parts;
  for (const std::string& file : files) {
    if (base::ascii_lower(file).ends_with(kGguf) && parse_gguf_name(file).stem == stem) parts.push_back(file);
  }
  return parts;
}

std::vector<std::string> gguf_quant_names(const std::set<std::string>& files) {
  const GgufFiles models = gguf_models(files);
  std::vector<std::string> names;
  for (const auto& [stem, file] : models) {
    const std::string last_word = stem.substr(stem.find_last_of("-./") + 1);
    names.push_back(best_matches(models, last_word) == std::vector{file} ? last_word : stem);
  }
  return names;
}

Selection select_files(const Name& name, const std::set<std::string>& files, Need need) {
  const bool sharded = files.contains(std::string(kShardIndex));
  const std::string graph(formats::OpenVinoIr::kGraphFile), constants(formats::OpenVinoIr::kWeightsFile);
  const bool has_safetensors = sharded || files.contains("model.safetensors");
  const bool is_export = !has_safetensors && files.contains(graph) && files.contains(constants);
  const bool has_weights = has_safetensors || is_export;
  const bool is_folder = files.contains("tokenizer.json") && files.contains("config.json") && has_weights;
  if (!name.quant.empty() || (!is_folder && !gguf_models(files).empty())) {
    std::vector<std::string> parts = select_gguf(name, files);
    if (const std::string tower = choose_mmproj(files); need == Need::weights && !tower.empty())
      parts.push_back(tower);
    return {.weights = parts, .gguf = parts.front()};
  }

  // A whole model in a PyTorch file cannot be run, so it is not worth its download.
  const bool may_be_head =
      need == Need::weights_or_head &&
      (!files.contains("tokenizer.json") || base::ascii_lower(name.repo).find("eagle") != std::string::npos);
  const bool is_torch = may_be_head && !has_weights && files.contains("pytorch_model.bin");
  if (need != Need::tokenizer && !has_weights && !is_torch) {
    if (files.contains("adapter_config.json")) {
      fail(ErrorKind::io,
           "{} is an adapter; download it to a folder, and give that as lora beside its base model",
           name.repo);
    }
    fail(ErrorKind::io,
         "{} has neither model.safetensors, nor its shards, nor GGUF files, nor openvino_model.xml",
         name.repo);
  }
  Selection selection;
  for (const std::string file : {"config.json", "tokenizer.json"}) {
    if (files.contains(file)) {
      selection.settings.push_back(file);
    } else if (file == "tokenizer.json" ? !may_be_head : need != Need::tokenizer) {
      fail(ErrorKind::io, "{} has no {}, which Octavo needs; try a GGUF form of the model", name.repo, file);
    }
  }
  for (const std::string& file : files) {
    if (std::find(kOptionalFiles.begin(), kOptionalFiles.end(), file) != kOptionalFiles.end() ||
        (file.starts_with("additional_chat_templates/") && file.ends_with(".jinja")) ||
        std::ranges::count(kLaterOptionalFiles, file) > 0 || file.ends_with("_Pooling/config.json") ||
        file.ends_with("_Dense/config.json") ||
        (need != Need::tokenizer && file.ends_with("_Dense/model.safetensors"))) {
      selection.settings.push_back(file);
    }
  }
  if (need != Need::tokenizer && is_export) {
    selection.settings.push_back(graph);
    selection.weights.push_back(constants);
  } else if (need != Need::tokenizer) {
    selection.weights.emplace_back(sharded    ? kShardIndex
                                   : is_torch ? "pytorch_model.bin"
                                              : "model.safetensors");
    selection.sharded = sharded;
  }
  return selection;
}

std::set<std::string> read_shard_names(const std::filesystem::path& index,
                                       const std::set<std::string>& files) {
  const formats::Json json = formats::read_json_file(index);
  const auto map = json.find("weight_map");
  if (map == json.end() || !map->is_object())
    fail(ErrorKind::bad_file, "{} has no weight_map", index.string());
  std::set<std::string> shards;
  for (const auto& shard : *map) {
    const std::string name = shard.is_string() ? shard.get<std::string>() : shard.dump();
    if (!files.contains(name)) {
      fail(ErrorKind::bad_file, "{} names the shard {}, which the repository lacks", index.string(),
           base::printable(name));
    }
    shards.insert(name);
  }
  return shards;
}

}  // namespace octavo::hub
