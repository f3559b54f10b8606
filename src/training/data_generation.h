#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "octavo/options.h"

// Generates the data that an EAGLE-3 head is trained on. docs/training.md describes the files.
namespace octavo::training {

struct Plan {
  std::string model;
  Options options;
  std::optional<std::filesystem::path> prompts;
  std::filesystem::path folder;  // The folder of the EAGLE-3 head.
  double seconds;                // The time budget for generating data, including earlier runs.
  std::function<void(double seconds, std::uint64_t tokens)> on_progress;
};

// Has the model answer prompts until the time budget is spent, and adds the answers to those in the folder.
// Returns the path of the trainer, for Python to run with --folder.
std::filesystem::path generate_training_data(const Plan& plan);

}  // namespace octavo::training
