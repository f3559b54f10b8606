#include "cli/terminal.h"

#include <histedit.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <clocale>
#include <csignal>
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

}  // namespace

struct LineReader::Editor {
  Editor() {
    HistEvent event;
    history(lines.get(), &event, H_SETSIZE, 1000);
    el_set(editor.get(), EL_HIST, history, lines.get());
    el_set(editor.get(), EL_EDITOR, "emacs");
    el_set(editor.get(), EL_CLIENTDATA, this);
    el_set(
        editor.get(), EL_PROMPT, +[](EditLine* asking) {
          Editor* self = nullptr;
          el_get(asking, EL_CLIENTDATA, &self);
          return self->prompt.data();
        });
  }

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
