#pragma once

#include <filesystem>

#include "engine/load/loading.h"
#include "training/recording_job.h"

namespace octavo::training {

// The training data, in the subfolder `training` of an EAGLE-3 head's folder. Its index lists only complete
// files, so a run may be killed at any moment.
class DataFolder {
 public:
  // Opens the folder, or creates it with the model's final norm, embedding and LM head. Throws if it holds
  // another model's data.
  DataFolder(const std::filesystem::path& head_folder, std::string model_name, const engine::Loaded& loaded);

  std::span<const int> layers() const { return layers_; }
  int answers() const { return answers_; }
  std::uint64_t answer_tokens() const { return answer_tokens_; }
  double seconds() const { return seconds_; }

  void add(std::span<const Recording> recordings, const std::vector<bool>& held_out, double seconds);

 private:
  // Returns whether the index needs to be written again, in the current version.
  bool read_index(const engine::Loaded& loaded);
  std::filesystem::path batch_path(int index) const;
  void write_index() const;
  void write_vocabulary_matrices(const model::Model& model) const;

  std::filesystem::path folder_;
  std::string model_name_, identity_;
  std::vector<int> layers_;
  int hidden_size_;
  int batches_ = 0, answers_ = 0;
  std::uint64_t answer_tokens_ = 0;
  double seconds_ = 0;
};

}  // namespace octavo::training
