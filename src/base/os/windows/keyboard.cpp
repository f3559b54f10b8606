#include "base/os/windows/keyboard.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/os/windows/win32.h"

namespace octavo::base {
namespace {

constexpr wchar_t kControlD = 4, kControlZ = 26;

bool has_waiting_text(HANDLE console) {
  std::array<INPUT_RECORD, 64> events{};
  DWORD count = 0;
  ::PeekConsoleInputW(console, events.data(), static_cast<DWORD>(events.size()), &count);
  return std::ranges::any_of(std::span(events).first(count), [](const INPUT_RECORD& event) {
    return event.EventType == KEY_EVENT && event.Event.KeyEvent.bKeyDown &&
           event.Event.KeyEvent.uChar.UnicodeChar != 0;
  });
}

}  // namespace

std::optional<std::string> read_console_line() {
  HANDLE console = ::GetStdHandle(STD_INPUT_HANDLE);
  std::wstring text;
  std::wstring buffer(1 << 16, L'\0');  // The console refuses keys beyond the buffer's size.
  CONSOLE_READCONSOLE_CONTROL ends_read{.nLength = sizeof(ends_read), .dwCtrlWakeupMask = 1U << kControlD};
  while (!text.ends_with(L'\n') || has_waiting_text(console)) {
    DWORD count = 0;
    const bool has_read =
        ::ReadConsoleW(console, buffer.data(), static_cast<DWORD>(buffer.size()), &count, &ends_read);
    if (!has_read && ::GetLastError() != ERROR_OPERATION_ABORTED) return std::nullopt;
    if (count == 0) return "";
    text.append(buffer, 0, count);
    if (text.starts_with(kControlD) || text.starts_with(kControlZ)) return std::nullopt;
    std::erase(text, kControlD);
  }
  std::erase(text, L'\r');
  text.pop_back();
  return win32::to_utf8(text);
}

}  // namespace octavo::base
