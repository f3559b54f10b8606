#include "cli/line_editor.h"

#include <cstdio>

#include "base/os/signals.h"
#include "base/os/windows/keyboard.h"
#include "cli/console.h"

namespace octavo::cli {
namespace {

// The handler of a Ctrl-C runs on another thread, a little after the read has ended.
constexpr auto kHandlerDelay = std::chrono::milliseconds(50);

class ConsoleEditor final : public LineEditor {
 public:
  std::optional<std::string> read(const std::string& prompt) override {
    base::wait_for_interrupt(std::chrono::milliseconds(0));  // Discards a Ctrl-C from before the prompt.
    std::fputs(prompt.c_str(), stderr);
    std::fflush(stderr);
    std::optional<std::string> line = base::read_console_line();
    if (line == "" && base::wait_for_interrupt(kHandlerDelay)) note("");
    return line;
  }
};

}  // namespace

std::unique_ptr<LineEditor> make_line_editor() { return std::make_unique<ConsoleEditor>(); }

}  // namespace octavo::cli
