#include "cli/terminal.h"

#include <iostream>

#include "base/os/signals.h"
#include "base/os/stream.h"

namespace octavo::cli {
namespace {

constexpr auto kInterruptPollTime = std::chrono::milliseconds(20);

}  // namespace

LineReader::LineReader() {
  base::hold_interrupts();
  if (base::is_terminal(stdin)) editor_ = make_line_editor();
}

std::optional<std::string> LineReader::read(const std::string& prompt) {
  if (editor_) return editor_->read(prompt);
  const base::InterruptsAllowed interruptible;
  std::string line;
  if (!std::getline(std::cin, line)) return std::nullopt;
  return without_line_end(line);
}

InterruptWatch::InterruptWatch()
    : watcher_([this](const std::stop_token& watch_ended) {
        while (!watch_ended.stop_requested()) {
          if (base::wait_for_interrupt(kInterruptPollTime)) source_.request_stop();
        }
      }) {}

}  // namespace octavo::cli
