#include "cli/line_editor.h"

#include <cstdio>

#include "base/os/signals.h"
#include "base/os/windows/keyboard.h"
#include "cli/console.h"

namespace octavo::cli {
namespace {

// The handler of a Ctrl-C runs on another thread, a little after the read has ended.
constexpr auto kHandlerDelay = std::chrono::milliseconds(50);
constexpr auto kNoWait = std::chrono::milliseconds(0);

class ConsoleEditor final : public LineEditor {
 public:
  std::optional<std::string> read(const std::string& prompt) override {
    base::wait_for_interrupt(kNoWait);  // Discards a Ctrl-C from before the prompt.
    std::fputs(prompt.c_str(), stderr);
    std::fflush(stderr);
    std::optional<std::string> line = base::read_console_line();
    // On Windows a Ctrl-C ends the read with no text. Under Wine the read goes on until Enter.
    if (!line || !base::wait_for_interrupt(line->empty() ? kHandlerDelay : kNoWait)) return line;
    note("");
    return "";
  }
};

}  // namespace

std::unique_ptr<LineEditor> make_line_editor() { return std::make_unique<ConsoleEditor>(); }

}  // namespace octavo::cli
