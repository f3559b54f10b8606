#include "base/os/stream.h"

#include <fcntl.h>
#include <io.h>

#include "base/os/windows/win32.h"

namespace octavo::base {
namespace {

constexpr std::size_t kConsoleBufferBytes = 1 << 20;

HANDLE handle_of_stream(std::FILE* stream) {
  return reinterpret_cast<HANDLE>(::_get_osfhandle(::_fileno(stream)));
}

// The console outlives the program, and the shell expects its code page back.
class Utf8Console {
 public:
  Utf8Console() { ::SetConsoleOutputCP(CP_UTF8); }
  Utf8Console(const Utf8Console&) = delete;
  Utf8Console& operator=(const Utf8Console&) = delete;
  ~Utf8Console() { ::SetConsoleOutputCP(earlier_); }

 private:
  UINT earlier_ = ::GetConsoleOutputCP();
};

}  // namespace

void prepare_standard_streams() {
  static const Utf8Console kUntilExit;
  for (std::FILE* stream : {stdin, stdout, stderr}) ::_setmode(::_fileno(stream), _O_BINARY);
  for (std::FILE* stream : {stdout, stderr}) {
    DWORD mode = 0;
    if (!::GetConsoleMode(handle_of_stream(stream), &mode)) continue;
    // Without a buffer, each byte of a character would reach the console alone. So writers must flush.
    std::setvbuf(stream, nullptr, _IOFBF, kConsoleBufferBytes);
    ::SetConsoleMode(handle_of_stream(stream),
                     mode | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  }
}

Stream open_for_reading(const std::filesystem::path& path) {
  return {::_wfopen(path.c_str(), L"rbN"), [](std::FILE* stream) { std::fclose(stream); }};
}

// _isatty would also say so of NUL.
bool is_terminal(std::FILE* stream) {
  DWORD mode = 0;
  return ::GetConsoleMode(handle_of_stream(stream), &mode) != 0;
}

int terminal_width(std::FILE* stream) {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  return ::GetConsoleScreenBufferInfo(handle_of_stream(stream), &screen) ? screen.dwSize.X : 0;
}

}  // namespace octavo::base
