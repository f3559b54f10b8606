#include "base/os/posix/keyboard.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/select.h>
#include <unistd.h>

#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <cwchar>

namespace octavo::base {
namespace {

// Ctrl-C discards keys that pselect has already reported, and a blocking read would then hang. A descriptor
// of our own can be non-blocking without affecting the shell, which shares standard input.
Descriptor reopen_terminal() {
  const char* name = ::ttyname(STDIN_FILENO);
  Descriptor own(name != nullptr ? ::open(name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1);
  return own.is_open() ? std::move(own) : Descriptor(::dup(STDIN_FILENO));
}

// Returns whether `byte` completes a character. Invalid bytes are dropped.
bool complete_character(char byte, std::mbstate_t& state, wchar_t& character) {
  constexpr auto kInvalid = static_cast<std::size_t>(-1);
  constexpr auto kIncomplete = static_cast<std::size_t>(-2);
  std::size_t status = std::mbrtowc(&character, &byte, 1, &state);
  if (status == kInvalid) {  // The byte does not continue the current character, but may start a new one.
    state = {};
    status = std::mbrtowc(&character, &byte, 1, &state);
  }
  if (status == kInvalid) state = {};
  return status != kInvalid && status != kIncomplete;
}

}  // namespace

Keyboard::Keyboard() : terminal_(reopen_terminal()) {
  // The plain C locale would drop every character outside ASCII.
  if (std::setlocale(LC_CTYPE, "") == nullptr || MB_CUR_MAX == 1) std::setlocale(LC_CTYPE, "C.UTF-8");
}

Keyboard::Event Keyboard::read(wchar_t& key) const {
  sigset_t while_waiting;
  pthread_sigmask(SIG_BLOCK, nullptr, &while_waiting);
  sigdelset(&while_waiting, SIGINT);
  for (std::mbstate_t state{};;) {
    fd_set input{};  // macOS has no ppoll.
    FD_SET(terminal_.number(), &input);
    if (::pselect(terminal_.number() + 1, &input, nullptr, nullptr, nullptr, &while_waiting) < 0)
      return errno == EINTR ? Event::interrupt : Event::error;
    char byte = 0;
    const ssize_t count = ::read(terminal_.number(), &byte, 1);
    if (count == 0) return Event::end_of_input;
    if (count < 0 && errno != EAGAIN) return Event::error;
    if (count > 0 && complete_character(byte, state, key)) return Event::key;
  }
}

}  // namespace octavo::base
