#include "cli/terminal.h"

#include <fcntl.h>
#include <histedit.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <clocale>
#include <csignal>
#include <cwchar>
#include <iostream>

#include "cli/console.h"

namespace octavo::cli {
namespace {

sigset_t interrupt_signal() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGINT);
  return set;
}

void mask_interrupt(int how) {
  const sigset_t set = interrupt_signal();
  pthread_sigmask(how, &set, nullptr);
}

// The terminal once more, but such that a read never waits: Ctrl-C throws away keys that were already
// announced.
int reopen_terminal() {
  const char* name = ::ttyname(STDIN_FILENO);
  const int own = name != nullptr ? ::open(name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
  return own >= 0 ? own : ::dup(STDIN_FILENO);
}

// Ctrl-C gets through only while this waits, so none is lost while the editor handles a key. It returns 1, 0
// at the end of the input, or -1.
int read_key(int terminal, wchar_t* key) {
  sigset_t while_waiting;
  pthread_sigmask(SIG_BLOCK, nullptr, &while_waiting);
  sigdelset(&while_waiting, SIGINT);
  for (std::mbstate_t state{};;) {
    pollfd input{terminal, POLLIN, 0};
    if (::ppoll(&input, 1, nullptr, &while_waiting) < 0) return -1;
    char byte = 0;
    const ssize_t count = ::read(terminal, &byte, 1);
    if (count < 0 && errno == EAGAIN) continue;
    if (count <= 0) return static_cast<int>(count);
    auto status = static_cast<std::ptrdiff_t>(std::mbrtowc(key, &byte, 1, &state));
    if (status == -1) {  // it continues no character, but may start one
      state = {};
      status = static_cast<std::ptrdiff_t>(std::mbrtowc(key, &byte, 1, &state));
    }
    if (status >= 0) return 1;
    if (status == -1) state = {};
  }
}

}  // namespace

struct LineReader::Editor {
  static Editor& of(EditLine* line) {
    Editor* self = nullptr;
    el_get(line, EL_CLIENTDATA, &self);
    return *self;
  }

  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  ~Editor() { ::close(terminal); }

  Editor() {
    HistEvent event;
    history(lines.get(), &event, H_SETSIZE, 1000);
    el_set(editor.get(), EL_HIST, history, lines.get());
    el_set(editor.get(), EL_EDITOR, "emacs");
    el_set(editor.get(), EL_CLIENTDATA, this);
    el_set(
        editor.get(), EL_PROMPT, +[](EditLine* line) { return of(line).prompt.data(); });
    el_set(
        editor.get(), EL_GETCFN,
        +[](EditLine* line, wchar_t* key) { return read_key(of(line).terminal, key); });
  }

  int terminal = reopen_terminal();
  std::unique_ptr<History, void (*)(History*)> lines{history_init(), history_end};
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor{el_init("octavo", stdin, stderr, stderr), el_end};
  std::string prompt;
};

LineReader::LineReader() {
  struct sigaction action {};
  action.sa_handler = [](int) {};  // only breaks a read
  sigaction(SIGINT, &action, nullptr);
  mask_interrupt(SIG_BLOCK);
  if (::isatty(STDIN_FILENO) == 0) return;
  // Under the plain C locale the editor would drop every letter outside ASCII.
  if (std::setlocale(LC_CTYPE, "") == nullptr || MB_CUR_MAX == 1) std::setlocale(LC_CTYPE, "C.UTF-8");
  editor_ = std::make_unique<Editor>();
}

LineReader::~LineReader() = default;

std::optional<std::string> LineReader::read(const std::string& prompt) {
  std::string line;
  mask_interrupt(SIG_UNBLOCK);
  bool got_line = false;
  if (editor_) {
    mask_interrupt(SIG_BLOCK);  // that dropped any from before the prompt
    editor_->prompt = prompt;
    int count = 0;
    const char* text = el_gets(editor_->editor.get(), &count);
    got_line = text != nullptr || (count < 0 && errno == EINTR);
    if (text == nullptr) note("");
    line = text != nullptr ? text : "";
  } else {
    got_line = static_cast<bool>(std::getline(std::cin, line));
  }
  mask_interrupt(SIG_BLOCK);
  if (!got_line) return std::nullopt;

  line.erase(line.find_last_not_of("\r\n") + 1);
  if (editor_ && !line.empty()) {
    HistEvent event;
    history(editor_->lines.get(), &event, H_ENTER, line.c_str());
  }
  return line;
}

InterruptWatch::InterruptWatch()
    : watcher_([this](const std::stop_token& over) {
        const sigset_t set = interrupt_signal();
        const timespec patience{0, 20'000'000};
        while (!over.stop_requested()) {
          if (sigtimedwait(&set, nullptr, &patience) == SIGINT) source_.request_stop();
        }
      }) {}

}  // namespace octavo::cli
