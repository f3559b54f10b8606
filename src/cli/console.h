#pragma once

#include <string>
#include <string_view>

#include "base/clock.h"
#include "cli/arguments.h"

namespace octavo::cli {

using base::Clock;
using base::milliseconds_since;

// To standard output, at once. Throws if that fails.
void print(std::string_view text);

// The same for a model's words. On a terminal its control characters are shown, not obeyed.
void print_answer(std::string_view text);

// A line on standard error.
void note(std::string_view text);

// From the command line, a file or standard input.
std::string read_input(const Arguments& arguments);

// Shows on standard error how far a task is, once it has taken a while: in place on a terminal, else a line
// now and then.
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
Engine load_engine(const Arguments& arguments);

// One line of counts and speeds.
std::string summarise(const Generation& generation);

}  // namespace octavo::cli
