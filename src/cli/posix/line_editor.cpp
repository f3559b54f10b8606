#include "cli/line_editor.h"

#include <histedit.h>

#include "base/os/posix/keyboard.h"
#include "base/os/signals.h"
#include "cli/console.h"

namespace octavo::cli {
namespace {

constexpr int kHistoryLines = 1000;

// In this mode a terminal puts these around pasted text, so that its line ends are not taken for Enter.
constexpr const char* kBracketPastes = "\033[?2004h";
constexpr const char* kStopBracketingPastes = "\033[?2004l";
constexpr const char* kPasteStart = "\033[200~";
constexpr std::wstring_view kPasteEnd = L"\033[201~";

class Editor final : public LineEditor {
 public:
  Editor() {
    HistEvent event;
    history(history_.get(), &event, H_SETSIZE, kHistoryLines);
    el_set(libedit_.get(), EL_HIST, history, history_.get());
    el_set(libedit_.get(), EL_EDITOR, "emacs");
    el_set(libedit_.get(), EL_CLIENTDATA, this);
    el_set(libedit_.get(), EL_PROMPT, &give_prompt);
    el_set(libedit_.get(), EL_GETCFN, &give_key);
    el_wset(libedit_.get(), EL_ADDFN, L"insert-paste", L"Insert pasted text", &insert_paste);
    el_set(libedit_.get(), EL_BIND, kPasteStart, "insert-paste", nullptr);
  }
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;

  std::optional<std::string> read(const std::string& prompt) override {
    base::wait_for_interrupt(std::chrono::milliseconds(0));  // Discards a Ctrl-C from before the prompt.
    prompt_ = prompt;
    // libedit would show the prompt first, and a Ctrl-D typed before it has set the terminal up would be
    // lost.
    el_set(libedit_.get(), EL_PREP_TERM, 1);
    int count = 0;
    std::fputs(kBracketPastes, stderr);
    const char* text = el_gets(libedit_.get(), &count);
    std::fputs(kStopBracketingPastes, stderr);
    if (text == nullptr) {
      note("");
      if (last_event_ == Event::interrupt) return "";
      return std::nullopt;
    }
    std::string line = without_line_end(text);
    HistEvent event;
    if (!line.empty()) history(history_.get(), &event, H_ENTER, line.c_str());
    return line;
  }

 private:
  using Event = base::Keyboard::Event;

  static Editor& of(EditLine* libedit) {
    Editor* self = nullptr;
    el_get(libedit, EL_CLIENTDATA, &self);
    return *self;
  }

  static char* give_prompt(EditLine* libedit) { return of(libedit).prompt_.data(); }

  // libedit expects 1 for a key, 0 at the end of the input, and -1 otherwise.
  static int give_key(EditLine* libedit, wchar_t* key) {
    Editor& self = of(libedit);
    self.last_event_ = self.keyboard_.read(*key);
    if (self.last_event_ == Event::key) return 1;
    return self.last_event_ == Event::end_of_input ? 0 : -1;
  }

  static unsigned char insert_paste(EditLine* libedit, wint_t /*key*/) {
    std::wstring text;
    wchar_t key = 0;
    for (wchar_t previous = 0; !text.ends_with(kPasteEnd); previous = key) {
      if (give_key(libedit, &key) != 1) return CC_ERROR;
      if (key != 0 && (key != L'\n' || previous != L'\r')) text += key == L'\r' ? L'\n' : key;
    }
    text.resize(text.size() - kPasteEnd.size());
    if (!text.empty()) el_winsertstr(libedit, text.c_str());
    return CC_REFRESH;
  }

  base::Keyboard keyboard_;  // It sets the locale, which el_init reads, so it comes first.
  std::unique_ptr<History, void (*)(History*)> history_{history_init(), history_end};
  std::unique_ptr<EditLine, void (*)(EditLine*)> libedit_{el_init("octavo", stdin, stderr, stderr), el_end};
  std::string prompt_;
  Event last_event_ = Event::key;
};

}  // namespace

std::unique_ptr<LineEditor> make_line_editor() { return std::make_unique<Editor>(); }

}  // namespace octavo::cli
