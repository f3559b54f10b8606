#include "base/os/stream.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>

namespace octavo::base {

void prepare_standard_streams() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

Stream open_for_reading(const std::filesystem::path& path) {
  return {std::fopen(path.c_str(), "rbe"), [](std::FILE* stream) { std::fclose(stream); }};
}

bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) != 0; }

int terminal_width(std::FILE* stream) {
  winsize size{};
  return ::ioctl(::fileno(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

}  // namespace octavo::base
