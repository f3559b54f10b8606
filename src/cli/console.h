#pragma once

#include <string>
#include <string_view>

#include "base/clock.h"
#include "cli/arguments.h"

namespace octavo::cli {

using base::Clock;
using base::milliseconds_since;

// Writes to standard output and flushes it. Throws if that fails.
void print(std::string_view text);

// Writes a line to standard error.
void note(std::string_view text);

// No file, or the file "-", stands for standard input.
std::string read_file_or_standard_input(const std::optional<std::string>& file);

// Reads a command's one text from the command line, a file or standard input.
std::string read_input(const Arguments& arguments);

// Shows a slow task's progress on standard error. A terminal gets one line that is updated in place, and a
// file or pipe gets a new line every few seconds.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void show(std::string_view task, std::uint64_t done, std::uint64_t total, std::string_view unit);
  void clear();

 private:
  Clock::time_point last_ = Clock::now();
  bool on_screen_ = false;
};

DownloadCallback show_downloads(Progress& progress);
Options with_console_callbacks(Options options, Progress& progress);
Engine load_engine(const Arguments& arguments);

// Whether the answer ended because the context is full, and not at a limit of its own.
bool has_filled_context(const Engine& engine, const GenerateOptions& options, const Generation& answer);

// Describes a generation's token counts, speeds and seed in one line.
std::string summarise(const Generation& generation);

}  // namespace octavo::cli
