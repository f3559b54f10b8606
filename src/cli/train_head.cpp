#include <cmath>

#include "base/fail.h"
#include "base/os/process.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "training/writing.h"

namespace octavo::cli {
namespace {

constexpr double kWritingShare = 0.45;
constexpr double kMaxMinutes = 1e6;
// Without the working folder, so that no file there is taken for a module.
constexpr const char* kImports =
    "import sys; sys.path = [p for p in sys.path if p]; import numpy, safetensors, torch";

}  // namespace

void train_head(const Arguments& arguments) {
  const double writing = arguments.writing_minutes.value_or(arguments.minutes * kWritingShare);
  if (!(writing < arguments.minutes && arguments.minutes <= kMaxMinutes)) {
    fail(ErrorKind::invalid_argument, "--minutes is {}, but must be above the {} for writing, and at most {}",
         arguments.minutes, writing, kMaxMinutes);
  }
  if (arguments.output.empty()) fail(ErrorKind::invalid_argument, "--output is empty; name a folder");
  if (!base::succeeds({arguments.python, "-c", kImports})) {
    fail(ErrorKind::io,
         "training needs a Python with PyTorch, and '{}' is none; run 'pip install torch numpy safetensors' "
         "in a virtual environment, and give its python with --python",
         arguments.python);
  }

  Progress progress;
  training::Plan plan{arguments.model, arguments.options, arguments.file, arguments.output, writing * 60};
  plan.options.on_download = show_downloads(progress);
  plan.options.on_warning = [](const std::string& text) { note("octavo: warning: " + text); };
  plan.on_progress = [&](double seconds, std::uint64_t tokens) {
    progress.show(fmt::format("writing answers, {} tokens so far", tokens),
                  std::lround(std::min(seconds, plan.seconds)), std::lround(plan.seconds) + 1, "s");
  };
  const std::filesystem::path trainer = training::write_training_data(plan);
  progress.clear();

  std::vector<std::string> command{arguments.python, "-B", trainer.string(), "--folder=" + arguments.output,
                                   fmt::format("--seconds={}", (arguments.minutes - writing) * 60)};
  if (const auto threads = arguments.options.values.find("threads");
      threads != arguments.options.values.end()) {
    command.push_back("--threads=" + threads->second);
  }
  base::become(command);
}

}  // namespace octavo::cli
