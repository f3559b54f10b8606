#include "model/load/pooling_files.h"

#include "base/fail.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "formats/safetensors.h"

namespace octavo::model {
namespace {

namespace fs = std::filesystem;
using Kind = Pooling::Kind;
using Ranking = Pooling::Ranking;

DenseLayer read_dense(TensorReader& tensors, const std::string& name, int columns, bool has_tanh = false) {
  const std::vector<std::int64_t> shape = tensors.shape_of(name + ".weight");
  const int rows = checked_size(shape.size() > 1 ? shape[0] : 1, tensors.source(), name);
  DenseLayer layer{tensors.flat(name + ".weight", {rows, columns}), {}, has_tanh};
  layer.bias =
      tensors.contains(name + ".bias") ? tensors.vector(name + ".bias", rows) : std::vector<float>(rows);
  return layer;
}

// Older files have a flag for each mode, and newer ones name it.
void read_pooling_module(const Config& config, Pooling& pooling) {
  struct Mode {
    const char *name, *flag;
    Kind kind;
  };
  std::vector<Kind> kinds;
  for (const Mode& mode : {Mode{"lasttoken", "pooling_mode_lasttoken", Kind::last},
                           {"mean", "pooling_mode_mean_tokens", Kind::mean},
                           {"weightedmean", "pooling_mode_weightedmean_tokens", Kind::weighted_mean},
                           {"max", "pooling_mode_max_tokens", Kind::max},
                           {"cls", "pooling_mode_cls_token", Kind::first},
                           {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", Kind::none}}) {
    if (config.boolean(mode.flag) == true || config.string("pooling_mode") == mode.name)
      kinds.push_back(mode.kind);
  }
  if (kinds.size() != 1 || kinds.front() == Kind::none)
    fail(ErrorKind::bad_file, "{} must ask for one of lasttoken, mean, weightedmean, max and cls",
         config.source());
  pooling.kind = kinds.front();
  pooling.pools_prompt = config.boolean("include_prompt").value_or(true);
}

DenseLayer read_dense_module(const fs::path& folder, int columns) {
  const Config config = Config::of_optional_file(folder / "config.json");
  const std::string activation = config.string("activation_function").value_or("Tanh");
  if (!activation.ends_with("Tanh") && !activation.ends_with("Identity"))
    config.refuse("activation_function", "Tanh or Identity");
  if (config.boolean("use_residual") == true) config.refuse("use_residual", "false");
  const formats::Safetensors file(folder);
  TensorReader tensors([&](std::string_view name) { return file.tensor(name); }, folder.string());
  return read_dense(tensors, "linear", columns, activation.ends_with("Tanh"));
}

Pooling read_modules(const fs::path& folder, const ModelSpec& spec) {
  Pooling pooling;
  const formats::Json modules = formats::read_optional_json_file(folder / "modules.json");
  if (std::error_code error; modules.is_null() && exists(folder / "1_Pooling/config.json", error))
    read_pooling_module(Config::of_optional_file(folder / "1_Pooling/config.json"), pooling);
  // Like sentence-transformers, a bare encoder takes the mean.
  if (modules.is_null() && pooling.kind == Kind::none && spec.is_encoder())
    return {Kind::mean, /*normalises=*/false};
  pooling.normalises = modules.is_null() && pooling.kind != Kind::none;
  for (const formats::Json& entry : modules) {
    const formats::Fields module(entry, "modules.json");
    const std::string type = module.string("type").value_or("");
    const fs::path own = folder / fs::path(module.string("path").value_or("")).filename();
    if (type.ends_with(".Pooling")) {
      read_pooling_module(Config::of_optional_file(own / "config.json"), pooling);
    } else if (type.ends_with(".Dense") && !pooling.normalises) {
      pooling.layers.push_back(read_dense_module(own, pooling.size(spec.hidden_size)));
    } else if (type.ends_with(".Normalize")) {
      pooling.normalises = true;
    } else if (type.ends_with(".LogitScore") && spec.family == "qwen3") {
      pooling = {.kind = Kind::last, .normalises = false, .ranking = Ranking::yes_or_no};
    } else if (!type.ends_with(".Transformer")) {
      fail(ErrorKind::bad_file, "its module {} is not supported", base::printable(type));
    }
  }
  return pooling;
}

void read_text_settings(const fs::path& folder, const Config& config, Pooling& pooling) {
  const Config own = Config::of_optional_file(folder / "config_sentence_transformers.json");
  for (const auto& prompt : own["prompts"].items())
    pooling.prompts[prompt.key()] = own.object("prompts").string(prompt.key()).value_or("");
  pooling.default_prompt = own.string("default_prompt_name").value_or("");

  std::optional<std::string> activation = own.string("activation_fn");
  if (!activation) activation = config.object("sentence_transformers").string("activation_fn");
  if (!activation) activation = config.string("sbert_ce_default_activation_function");
  pooling.has_sigmoid = !activation || activation->ends_with("Sigmoid");
  if (!pooling.has_sigmoid && !activation->ends_with("Identity"))
    fail(ErrorKind::bad_file, "its activation {} is not supported", base::printable(*activation));

  const Config transformer = Config::of_optional_file(folder / "sentence_bert_config.json");
  if (transformer.boolean("do_lower_case") == true && pooling.kind != Kind::none)
    transformer.refuse("do_lower_case", "false");
  const double length = transformer.number("max_seq_length")
                            .value_or(Config::of_optional_file(folder / "tokenizer_config.json")
                                          .number("model_max_length")
                                          .value_or(0));
  if (length >= 1 && length < kMaxContext) pooling.max_tokens = static_cast<int>(length);
}

// Nothing but its name tells the first release of Qwen3-Reranker from a chat model.
bool is_named_as_reranker(const ModelSpec& spec, std::string_view name) {
  return spec.family == "qwen3" && base::ascii_lower(name).find("reranker") != std::string::npos;
}

void set_classifier(std::vector<DenseLayer> layers, const ModelSpec& spec, Pooling& pooling) {
  pooling.kind = spec.is_encoder() ? Kind::first : Kind::last;
  pooling.ranking = spec.is_encoder() ? Ranking::pair : Ranking::yes_or_no;
  pooling.normalises = false;
  pooling.lacks_head = true;
  pooling.layers = std::move(layers);
  if (const int labels = pooling.size(spec.hidden_size);
      labels != 1 || (!spec.is_encoder() && spec.family != "qwen3"))
    pooling = {.lacks_head = true,
               .obstacle = fmt::format("it is a {} classifier with {} labels", spec.family, labels)};
}

}  // namespace

Pooling read_pooling(const fs::path& folder, const Config& config, const ModelSpec& spec) {
  Pooling pooling;
  try {
    pooling = read_modules(folder, spec);
    // In the hub's cache, a folder's name is a commit, and the repository's is two levels up.
    const fs::path whole = fs::weakly_canonical(folder / "config.json").parent_path();
    const fs::path given = fs::absolute(folder / "").parent_path();
    const fs::path named =
        given.parent_path().filename() == "snapshots" ? given.parent_path().parent_path() : whole;
    if (pooling.kind == Kind::none && is_named_as_reranker(spec, named.filename().string()))
      pooling = {.kind = Kind::last, .normalises = false, .ranking = Ranking::yes_or_no};
    if (pooling.kind != Kind::none ||
        config["architectures"].dump().find("Classification") != std::string::npos)
      read_text_settings(folder, config, pooling);
  } catch (const Error& error) {
    if (spec.is_encoder()) throw;
    pooling = {.obstacle = error.what()};  // The model can still generate text.
  }
  pooling.lacks_head = spec.is_encoder();
  return pooling;
}

void read_classifier(TensorReader& tensors, const std::string& body, Model& model) {
  const int hidden = model.spec.hidden_size;
  for (const auto& [first, last] :
       {std::pair<std::string, std::string>("classifier.dense", "classifier.out_proj"),
        {body + "pooler.dense", "classifier"},
        {"", "score"}}) {
    if (!tensors.contains(last + ".weight")) continue;
    std::vector<DenseLayer> layers;
    if (!first.empty() && tensors.contains(first + ".weight"))
      layers.push_back(read_dense(tensors, first, hidden, /*has_tanh=*/true));
    layers.push_back(read_dense(tensors, last, layers.empty() ? hidden : layers.back().rows()));
    return set_classifier(std::move(layers), model.spec, model.pooling);
  }
}

Pooling read_pooling(const GgufMetadata& gguf, const ModelSpec& spec, std::string_view name) {
  constexpr std::array kKinds{Kind::none, Kind::mean, Kind::first, Kind::last,
                              Kind::none};  // The last ranks.
  const std::int64_t type = gguf.integer("pooling_type").value_or(spec.is_encoder() ? 1 : 0);
  if (type < 0 || type >= std::ssize(kKinds))
    return {.lacks_head = spec.is_encoder(),
            .obstacle = fmt::format("its pooling type {} is not supported", type)};
  Pooling pooling{.kind = kKinds[type],
                  .normalises = gguf.boolean("normalize_embeddings").value_or(true),
                  .lacks_head = spec.is_encoder()};
  TensorReader& tensors = gguf.tensors();
  const int hidden = spec.hidden_size;
  for (const std::string dense : {"dense_2", "dense_3", "dense.0", "dense.1"}) {
    if (tensors.contains(dense + ".weight"))
      pooling.layers.push_back(read_dense(tensors, dense, pooling.size(hidden)));
  }
  if (spec.family == "gemma3" && spec.is_encoder() && pooling.layers.empty()) {
    fail(ErrorKind::bad_file,
         "{} lacks EmbeddingGemma's dense layers, so its vectors would be wrong; convert it with "
         "--sentence-transformers-dense-modules",
         gguf.source());
  }
  if (!tensors.contains("cls.output.weight") && !tensors.contains("cls.weight")) {
    if (type % 4 == 0 && is_named_as_reranker(spec, name))
      pooling = {.kind = Kind::last, .normalises = false, .ranking = Ranking::yes_or_no};
    return pooling;
  }
  if (!spec.is_encoder()) {
    set_classifier({difference_of_rows(tensors.matrix("cls.output.weight", 2, hidden), 0, 1)}, spec, pooling);
  } else if (tensors.contains("cls.output.weight") && tensors.contains("cls.weight")) {
    set_classifier(
        {read_dense(tensors, "cls", hidden, /*has_tanh=*/true), read_dense(tensors, "cls.output", hidden)},
        spec, pooling);
  } else {
    fail(ErrorKind::bad_file,
         "{} lacks the reranker's pooler, which llama.cpp's converter drops, so its scores would be wrong; "
         "use the model's Hugging Face folder",
         gguf.source());
  }
  return pooling;
}

DenseLayer difference_of_rows(const Matrix& logits, int first, int second) {
  DenseLayer layer{std::vector<float>(logits.columns), {0}};
  std::vector<float> subtracted(logits.columns);
  logits.read_floats(first, layer.weights.data());
  logits.read_floats(second, subtracted.data());
  std::ranges::transform(layer.weights, subtracted, layer.weights.begin(), std::minus());
  return layer;
}

}  // namespace octavo::model
