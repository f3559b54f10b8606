#include <cmath>

#include "base/fail.h"
#include "base/os/process.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "options/reader.h"
#include "options/table.h"
#include "training/data_generation.h"

namespace octavo::cli {
namespace {

constexpr double kMaxMinutes = 1e6;
constexpr double kSecondsPerMinute = 60;
// Checks the trainer's imports. It drops the working folder from the path, so that no file there is imported.
constexpr const char* kImports =
    "import sys; sys.path = [p for p in sys.path if p]; import numpy, safetensors, torch";

}  // namespace

void train_head(const Arguments& arguments) {
  const Arguments::TrainHead& given = arguments.train_head;
  const double writing = given.writing_minutes.value_or(given.minutes * kDefaultWritingShare);
  if (!(writing < given.minutes && given.minutes <= kMaxMinutes)) {
    fail(ErrorKind::invalid_argument, "--minutes is {}, but must be above the {} for writing, and at most {}",
         given.minutes, writing, kMaxMinutes);
  }
  if (given.output.empty()) fail(ErrorKind::invalid_argument, "--output is empty; name a folder");
  if (!base::succeeds({given.python, "-c", kImports})) {
    fail(ErrorKind::io,
         "training needs a Python with PyTorch, and '{}' is none; run 'pip install torch numpy safetensors' "
         "in a virtual environment, and give its python with --python",
         given.python);
  }

  Progress progress;
  training::Plan plan{arguments.model, arguments.options, given.prompts_file, given.output,
                      writing * kSecondsPerMinute};
  plan.options.on_download = show_downloads(progress);
  plan.options.on_warning = [](const std::string& text) { note("octavo: warning: " + text); };
  plan.on_progress = [&](double seconds, std::uint64_t tokens) {
    progress.show(fmt::format("writing answers, {} tokens so far", tokens),
                  std::lround(std::min(seconds, plan.seconds)), std::lround(plan.seconds) + 1, "s");
  };
  const std::filesystem::path trainer = training::generate_training_data(plan);
  progress.clear();

  std::vector<std::string> command{
      given.python, "-B", trainer.string(), "--folder=" + given.output,
      fmt::format("--seconds={}", (given.minutes - writing) * kSecondsPerMinute)};
  if (const auto threads = options::Reader(arguments.options.values).find(options::kTable.threads))
    command.push_back(fmt::format("--threads={}", *threads));
  base::become(command);
}

}  // namespace octavo::cli
