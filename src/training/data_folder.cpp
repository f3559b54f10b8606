#include "training/data_folder.h"

#include "base/fail.h"
#include "formats/fields.h"
#include "model/fingerprint.h"
#include "training/shipped_files.h"
#include "training/tensor_writer.h"

namespace octavo::training {
namespace {

namespace fs = std::filesystem;

constexpr int kFormatVersion = 1;

// The layers whose hidden states the EAGLE-3 head reads: the same as in EAGLE-3 itself, or fewer in a very
// shallow model.
std::vector<int> feature_layers(int count) {
  std::vector<int> layers{std::min(2, count), count / 2, std::max(count - 3, 0)};
  std::ranges::sort(layers);
  layers.erase(std::unique(layers.begin(), layers.end()), layers.end());
  return layers;
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    fail(ErrorKind::io, "cannot make {}: {}; choose another folder", folder.string(), error.message());
}

void write_text(const fs::path& path, std::string_view text) {
  base::AtomicFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.commit(base::AtomicFile::Durability::power);
}

void write_rows(TensorWriter& file, const model::Matrix& matrix) {
  std::vector<float> row(matrix.columns);
  std::vector<std::uint16_t> rounded;
  for (int index = 0; index < matrix.rows; ++index) {
    formats::to_floats(matrix.type, matrix.row(index), row);
    rounded.clear();
    append_bf16(row, rounded);
    file.write(rounded);
  }
}

}  // namespace

DataFolder::DataFolder(const fs::path& head_folder, std::string model_name, const model::Model& model)
    : folder_(fs::absolute(head_folder) / "training"),
      model_name_(std::move(model_name)),
      identity_(base::to_hex(model::identify(model))),
      layers_(feature_layers(model.spec.layer_count())),
      hidden_size_(model.spec.hidden_size) {
  std::error_code error;
  if (fs::exists(folder_ / "index.json", error)) {
    read_index();
    return;
  }
  for (const char* name : {"config.json", "model.safetensors"}) {
    if (fs::exists(head_folder / name, error)) {
      fail(ErrorKind::io, "{} has a {} that training would replace; choose a new folder",
           head_folder.string(), name);
    }
  }
  make_folder(folder_);
  write_vocabulary_matrices(model);
  write_index();
}

void DataFolder::read_index() {
  const formats::Json json = formats::read_json_file(folder_ / "index.json");
  const formats::Fields index(json, (folder_ / "index.json").string());
  if (index.integer("version") != kFormatVersion) index.refuse("version", "1; a newer Octavo wrote it");
  if (index.string("identity") != identity_) {
    fail(ErrorKind::bad_file, "{} holds the answers of another model, {}; choose a new folder",
         folder_.string(), index.string("model").value_or(""));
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
  TensorWriter file(folder_ / fmt::format("batch-{:05}.safetensors", batches_),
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

fs::path DataFolder::write_trainer() const {
  fs::path trainer = folder_ / "trainer";
  make_folder(trainer);
  for (const auto& [name, text] : shipped_files()) {
    if (name.ends_with(".py")) write_text(trainer / name, text);
  }
  return trainer;
}

}  // namespace octavo::training
