#include "base/os/process.h"

#include <cstdio>
#include <cstdlib>
#include <optional>

#include "base/fail.h"
#include "base/os/signals.h"
#include "base/os/windows/win32.h"

namespace octavo::base {
namespace {

// A program splits its own command line. Backslashes are special there only before a quotation mark.
std::string as_argument(std::string_view word) {
  std::string text = "\"";
  std::size_t backslashes = 0;
  for (const char letter : word) {
    if (letter == '"') text.append(backslashes + 1, '\\');
    backslashes = letter == '\\' ? backslashes + 1 : 0;
    text += letter;
  }
  return text.append(backslashes, '\\') + '"';
}

// Returns the exit status, or nullopt if the program did not start.
std::optional<DWORD> run_to_end(const std::vector<std::string>& command, STARTUPINFOW startup) {
  std::wstring line;
  for (const std::string& word : command)
    line += win32::to_wide((line.empty() ? "" : " ") + as_argument(word));
  startup.cb = sizeof(startup);
  PROCESS_INFORMATION child{};
  if (!::CreateProcessW(nullptr, line.data(), nullptr, nullptr, TRUE, 0, nullptr, nullptr, &startup, &child))
    return std::nullopt;
  const Descriptor process(::HandleToLong(child.hProcess)), thread(::HandleToLong(child.hThread));
  DWORD status = 1;
  ::WaitForSingleObject(child.hProcess, INFINITE);
  ::GetExitCodeProcess(child.hProcess, &status);
  return status;
}

}  // namespace

bool succeeds(std::vector<std::string> command) {
  const Descriptor nothing = win32::open(L"NUL", GENERIC_READ | GENERIC_WRITE, OPEN_EXISTING);
  HANDLE handle = win32::handle_of(nothing);
  ::SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  return run_to_end(command, {.dwFlags = STARTF_USESTDHANDLES,
                              .hStdInput = handle,
                              .hStdOutput = handle,
                              .hStdError = handle}) == 0U;
}

void become(std::vector<std::string> command) {
  std::fflush(nullptr);
  hold_interrupts();  // The command gets Ctrl-C too, and decides what it means.
  if (const std::optional<DWORD> status = run_to_end(command, {})) std::exit(static_cast<int>(*status));
  const std::error_code error = win32::last_error();
  fail(ErrorKind::io, "cannot run {}: {}", command.front(), error.message());
}

}  // namespace octavo::base
