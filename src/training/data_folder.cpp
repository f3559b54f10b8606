#include "training/data_folder.h"

#include "base/fail.h"
#include "formats/fields.h"
#include "model/fingerprint.h"
#include "training/head_folder.h"
#include "training/replay.h"
#include "training/tensor_writer.h"

namespace octavo::training {
namespace {

namespace fs = std::filesystem;

constexpr int kFormatVersion = 2;
// This version knew a model by its shape and norms alone, which a merged LoRA shares with its base.
constexpr int kOutlineVersion = 1;

// The layers whose hidden states the EAGLE-3 head reads: the same as in EAGLE-3 itself, or fewer in a very
// shallow model.
std::vector<int> feature_layers(int count) {
  std::vector<int> layers{std::min(2, count), count / 2, std::max(count - 3, 0)};
  std::ranges::sort(layers);
  layers.erase(std::unique(layers.begin(), layers.end()), layers.end());
  return layers;
}

void write_rows(TensorWriter& file, const model::Matrix& matrix) {
  std::vector<float> row(matrix.columns);
  std::vector<std::uint16_t> rounded;
  for (int index = 0; index < matrix.rows; ++index) {
    matrix.read_floats(index, row.data());
    rounded.clear();
    append_bf16(row, rounded);
    file.write(rounded);
  }
}

}  // namespace

DataFolder::DataFolder(const fs::path& head_folder, std::string model_name, const engine::Loaded& loaded)
    : folder_(fs::absolute(head_folder) / "training"),
      model_name_(std::move(model_name)),
      identity_(base::to_hex(model::identify(loaded.model))),
      layers_(feature_layers(loaded.model.spec.layer_count())),
      hidden_size_(loaded.model.spec.hidden_size) {
  std::error_code error;
  make_folder(folder_);
  // The index comes first, since it marks the folder as training's own.
  if (!fs::exists(folder_ / "index.json", error) || read_index(loaded)) write_index();
  if (!fs::exists(folder_ / "target.safetensors", error)) write_vocabulary_matrices(loaded.model);
}

fs::path DataFolder::batch_path(int index) const {
  return folder_ / fmt::format("batch-{:05}.safetensors", index);
}

bool DataFolder::read_index(const engine::Loaded& loaded) {
  const formats::Json json = formats::read_json_file(folder_ / "index.json");
  if (!json.contains("identity") || !json.contains("batches")) {
    fail(ErrorKind::io, "{} has an index.json of its own, which training would replace; choose a new folder",
         folder_.string());
  }
  const formats::Fields index(json, (folder_ / "index.json").string());
  const bool has_outline = index.integer("version") == kOutlineVersion;
  if (!has_outline && index.integer("version") != kFormatVersion)
    index.refuse("version", "1 or 2; a newer Octavo wrote it");
  const std::string their_name = index.string("model").value_or("");
  if (index.string("identity") !=
      (has_outline ? base::to_hex(model::identify_outline(loaded.model)) : identity_)) {
    fail(ErrorKind::bad_file, "{} holds the answers of another model, {}; choose a new folder",
         folder_.string(), their_name);
  }
  const auto count = [&](std::string_view key) {
    const std::int64_t value = index.integer(key).value_or(-1);
    if (value < 0 || value > 1 << 30) index.refuse(key, "a count");
    return static_cast<int>(value);
  };
  batches_ = count("batches");
  answers_ = count("answers");
  answer_tokens_ = count("answer_tokens");
  seconds_ = std::max(index.number("seconds").value_or(0), 0.0);
  if (!has_outline) return false;
  if (batches_ == 0) {
    write_vocabulary_matrices(loaded.model);
  } else if (!reproduces_batch(loaded.runtime, batch_path(0), layers_)) {
    fail(ErrorKind::bad_file,
         "{} holds the answers of another model, {}, or of this one in another precision; choose a new "
         "folder, or "
         "run once with the backend, weights and kv options that began it",
         folder_.string(), their_name);
  }
  return true;
}

void DataFolder::write_index() const {
  const formats::OrderedJson index{{"version", kFormatVersion},
                                   {"model", model_name_},
                                   {"identity", identity_},
                                   {"layers", layers_},
                                   {"batches", batches_},
                                   {"answers", answers_},
                                   {"answer_tokens", answer_tokens_},
                                   {"seconds", seconds_}};
  write_text(folder_ / "index.json",
             index.dump(1, ' ', false, formats::OrderedJson::error_handler_t::replace));
}

void DataFolder::write_vocabulary_matrices(const model::Model& model) const {
  const std::size_t hidden = hidden_size_;
  const std::vector<std::size_t> shape{static_cast<std::size_t>(model.spec.vocabulary_size), hidden};
  std::vector<TensorWriter::Tensor> tensors{{"norm", "F32", {hidden}}, {"embedding", "BF16", shape}};
  if (!model.tied) tensors.push_back({"head", "BF16", shape});
  TensorWriter file(folder_ / "target.safetensors", tensors);
  file.write(model.final_norm());
  write_rows(file, model.embedding());
  if (!model.tied) write_rows(file, model.lm_head());
  file.commit();
}

void DataFolder::add(std::span<const Recording> recordings, const std::vector<bool>& held_out,
                     double seconds) {
  std::vector<std::int32_t> answers;
  std::size_t rows = 0;
  for (std::size_t i = 0; i < recordings.size(); ++i) {
    const int size = static_cast<int>(recordings[i].tokens.size());
    answers.insert(answers.end(), {size, recordings[i].prompt_tokens, held_out[i] ? 1 : 0});
    answer_tokens_ += size - recordings[i].prompt_tokens;
    rows += size;
  }
  TensorWriter file(batch_path(batches_),
                    {{"answers", "I32", {recordings.size(), 3}},
                     {"tokens", "I32", {rows}},
                     {"teacher_tokens", "I32", {rows, kTeacherTokens}},
                     {"teacher_logprobs", "F32", {rows, kTeacherTokens}},
                     {"features", "BF16", {rows, layers_.size(), static_cast<std::size_t>(hidden_size_)}}});
  file.write(answers);
  for (const Recording& recording : recordings) file.write(recording.tokens);
  for (const Recording& recording : recordings) file.write(recording.teacher_tokens);
  for (const Recording& recording : recordings) file.write(recording.teacher_logprobs);
  for (const Recording& recording : recordings) file.write(recording.features);
  file.commit();
  ++batches_;
  answers_ += static_cast<int>(recordings.size());
  seconds_ += seconds;
  write_index();
}

}  // namespace octavo::training
