#include "base/os/standard_input.h"

#include <optional>

#include "base/os/windows/win32.h"

namespace octavo::base {
namespace {

HANDLE standard_input() { return ::GetStdHandle(STD_INPUT_HANDLE); }

LONGLONG position_in_file() {
  LARGE_INTEGER position{};
  ::SetFilePointerEx(standard_input(), {}, &position, FILE_CURRENT);
  return position.QuadPart;
}

// Returns nullopt once the pipe has ended.
std::optional<DWORD> bytes_in_pipe() {
  DWORD count = 0;
  if (!::PeekNamedPipe(standard_input(), nullptr, 0, nullptr, &count, nullptr)) return std::nullopt;
  return count;
}

}  // namespace

InputKind standard_input_kind() {
  const DWORD type = ::GetFileType(standard_input());
  if (type == FILE_TYPE_PIPE) return InputKind::stream;
  if (type != FILE_TYPE_DISK) return InputKind::none;
  return position_in_file() > 0 ? InputKind::partly_read_file : InputKind::file;
}

// A pipe without a name cannot be waited for.
bool wait_for_standard_input(std::chrono::milliseconds timeout) {
  constexpr DWORD kPollMs = 5;
  for (const auto end = std::chrono::steady_clock::now() + timeout; bytes_in_pipe() == 0U; ::Sleep(kPollMs)) {
    if (std::chrono::steady_clock::now() >= end) return false;
  }
  return true;
}

bool standard_input_has_bytes() {
  if (standard_input_kind() == InputKind::stream) return bytes_in_pipe() > 0U;
  LARGE_INTEGER size{};
  return ::GetFileSizeEx(standard_input(), &size) && size.QuadPart > position_in_file();
}

bool standard_input_has_a_producer() { return false; }

}  // namespace octavo::base
