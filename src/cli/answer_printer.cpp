#include "cli/answer_printer.h"

#include "base/os/environment.h"
#include "base/os/stream.h"
#include "cli/console.h"

namespace octavo::cli {
namespace {

std::string with_visible_controls(std::string_view text) {
  std::string shown;
  for (const char byte : text) {
    const bool control = byte >= 0 && byte < ' ' && byte != '\n' && byte != '\t';
    shown += control ? std::string{'^', static_cast<char>(byte + '@')} : std::string(1, byte);
  }
  return shown;
}

bool may_use_styles() { return base::variable("NO_COLOR").empty() && base::variable("TERM") != "dumb"; }

}  // namespace

// Without a style, only its markers show where the thinking is.
AnswerPrinter::AnswerPrinter(bool hides_thinking)
    : hides_thinking_(hides_thinking),
      is_terminal_(base::is_terminal(stdout)),
      prints_events_(hides_thinking || (is_terminal_ && may_use_styles())) {}

void AnswerPrinter::push_text(std::string_view text) {
  pushed_bytes_ += text.size();
  if (!prints_events_) show(text, /*is_thinking=*/false);
}

void AnswerPrinter::push_event(const ChatEvent& event) {
  const bool is_thinking = event.kind == ChatEvent::Kind::thinking;
  if (prints_events_ && !(is_thinking && hides_thinking_)) show(event.text, is_thinking);
}

void AnswerPrinter::finish(const Generation& answer) {
  push_text(std::string_view(answer.text).substr(pushed_bytes_));
  write(wrapper_.flush(base::terminal_width(stdout)));
  print("\n");
}

void AnswerPrinter::show(std::string_view text, bool is_thinking) {
  const int width = base::terminal_width(stdout);
  if (is_thinking_ && !is_thinking) write(wrapper_.push("\n\n", width));
  is_thinking_ = is_thinking;
  write(is_terminal_ ? wrapper_.push(with_visible_controls(text), width) : std::string(text));
}

// Each write resets the style, so Ctrl-C or an error cannot leave the terminal dim.
void AnswerPrinter::write(const std::string& text) const {
  print(is_thinking_ && !text.empty() ? "\033[2m" + text + "\033[22m" : text);
}

}  // namespace octavo::cli
