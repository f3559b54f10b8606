#include "cli/answer_printer.h"

#include <cstdlib>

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

bool may_use_styles() {
  const char* forbidden = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return (forbidden == nullptr || *forbidden == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace

AnswerPrinter::AnswerPrinter(reply::Syntax syntax, bool hides_thinking)
    : syntax_(std::move(syntax)), hides_thinking_(hides_thinking), is_terminal_(base::is_terminal(stdout)) {
  // Without a style, only its markers show where the thinking is.
  if (!hides_thinking && !(is_terminal_ && may_use_styles())) syntax_.thinking = reply::Thinking::never;
}

void AnswerPrinter::push(std::string_view text) {
  show(syntax_.thinking == reply::Thinking::never
           ? std::vector{reply::Part{reply::Part::Kind::text, std::string(text)}}
           : parser_.push(text));
}

void AnswerPrinter::finish() {
  if (syntax_.thinking != reply::Thinking::never) show(parser_.finish());
  write(wrapper_.flush(base::terminal_width(stdout)));
  print("\n");
}

void AnswerPrinter::show(const std::vector<reply::Part>& parts) {
  const int width = base::terminal_width(stdout);
  for (const reply::Part& part : parts) {
    const bool is_thinking = part.kind == reply::Part::Kind::reasoning;
    if (is_thinking && hides_thinking_) continue;
    if (is_thinking_ && !is_thinking) write(wrapper_.push("\n\n", width));
    is_thinking_ = is_thinking;
    write(is_terminal_ ? wrapper_.push(with_visible_controls(part.text), width) : part.text);
  }
}

// Each write resets the style, so Ctrl-C or an error cannot leave the terminal dim.
void AnswerPrinter::write(const std::string& text) const {
  print(is_thinking_ && !text.empty() ? "\033[2m" + text + "\033[22m" : text);
}

std::string without_thinking(const reply::Syntax& syntax, std::string_view answer) {
  reply::Parser parser(syntax);
  std::string text;
  for (const std::vector<reply::Part>& parts : {parser.push(answer), parser.finish()}) {
    for (const reply::Part& part : parts) text += part.kind == reply::Part::Kind::text ? part.text : "";
  }
  return text;
}

}  // namespace octavo::cli
