#include "base/os/standard_input.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/os/folder.h"

namespace octavo::base {

InputKind standard_input_kind() {
  struct stat status {};
  if (::fstat(STDIN_FILENO, &status) != 0) return InputKind::none;
  if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) return InputKind::stream;
  if (!S_ISREG(status.st_mode)) return InputKind::none;
  return ::lseek(STDIN_FILENO, 0, SEEK_CUR) > 0 ? InputKind::partly_read_file : InputKind::file;
}

bool wait_for_standard_input(std::chrono::milliseconds timeout) {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return ::poll(&input, 1, static_cast<int>(timeout.count())) > 0;
}

bool standard_input_has_bytes() {
  int count = 0;
  return ::ioctl(STDIN_FILENO, FIONREAD, &count) == 0 && count > 0;
}

bool standard_input_has_a_producer() {
  namespace fs = std::filesystem;
  // One socket can be both the input and the output of a remote shell, which is no producer.
  struct stat status {};
  if (::fstat(STDIN_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode)) return false;
  std::error_code error;
  const fs::path own_pipe = fs::read_symlink("/proc/self/fd/0", error);
  if (error) return false;
  bool found = false;
  for_each_file_name("/proc", [&](std::string_view process) {
    found = found || fs::read_symlink(fs::path("/proc") / process / "fd/1", error) == own_pipe;
  });
  return found;
}

}  // namespace octavo::base
