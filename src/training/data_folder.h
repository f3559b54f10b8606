#pragma once

#include <filesystem>

#include "model/model.h"
#include "training/recording_job.h"

namespace octavo::training {

// The folder `training` inside a head's. Its index names only whole files, so a run may end at any moment.
class DataFolder {
 public:
  // Opens it, or starts it with the model's vocabulary matrices. It must not be another model's.
  DataFolder(const std::filesystem::path& head_folder, std::string model_name, const model::Model& model);

  std::span<const int> layers() const { return layers_; }
  int answers() const { return answers_; }
  std::uint64_t answer_tokens() const { return answer_tokens_; }
  double seconds() const { return seconds_; }

  void add(std::span<const Recording> recordings, const std::vector<bool>& held_out, double seconds);

  std::filesystem::path write_trainer() const;

 private:
  void read_index();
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
