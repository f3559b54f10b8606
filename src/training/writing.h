#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "octavo/options.h"

// The engine's half of training a head. docs/training.md describes the files.
namespace octavo::training {

struct Plan {
  std::string model;
  Options options;
  std::optional<std::filesystem::path> prompts;
  std::filesystem::path folder;  // the head's
  double seconds;                // for writing, earlier runs included
  std::function<void(double seconds, std::uint64_t tokens)> on_progress;
};

// Lets the model answer prompts until the time is spent, after whatever the folder holds already. Returns the
// trainer, which Python runs with the folder as its first argument.
std::filesystem::path write_training_data(const Plan& plan);

}  // namespace octavo::training
