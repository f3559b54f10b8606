#include "cli/prompt_input.h"

#include <filesystem>

#include "base/blanks.h"
#include "base/fail.h"
#include "base/os/standard_input.h"
#include "base/text_file.h"
#include "cli/console.h"

namespace octavo::cli {
namespace {

constexpr std::chrono::seconds kSilentPipeWait(3);

bool is_standard_input(const std::string& file) {
  std::error_code error;
  return file == "-" || file == "/dev/stdin" || std::filesystem::equivalent(file, "/dev/stdin", error);
}

}  // namespace

PromptInput::PromptInput(const Arguments& arguments) {
  std::vector<std::string> parts;
  if (arguments.file || !arguments.text) parts.push_back(read_file_or_standard_input(arguments.file));
  if (arguments.text) parts.push_back(base::decode_text(*arguments.text, "the text on the command line"));
  if (arguments.file ? !is_standard_input(*arguments.file) : arguments.text.has_value()) {
    if (std::string piped = read_piped_text(); !base::is_all_blank(piped))
      parts.insert(parts.begin(), std::move(piped));
  }
  for (const std::string& part : parts) {
    // A blank line parts the texts of a message. A raw prompt gets nothing that the user did not write.
    const bool needs_gap = !arguments.raw && !text_.empty() && !part.empty();
    if (needs_gap) text_ += text_.ends_with('\n') ? "\n" : "\n\n";
    text_ += part;
  }
  if (arguments.raw ? text_.empty() : base::is_all_blank(text_)) {
    fail(ErrorKind::invalid_input,
         "the prompt is empty; give a text in quotes, a file with -f, or pipe one in");
  }
}

std::string PromptInput::read_piped_text() {
  const base::InputKind kind = base::standard_input_kind();
  if (kind == base::InputKind::none) return {};
  if (kind == base::InputKind::partly_read_file) {
    note("standard input is left to the program that has begun to read it; -f - would take the rest");
    return {};
  }
  if (kind == base::InputKind::stream && !base::wait_for_standard_input(kSilentPipeWait)) {
    // The producer may have written and ended while it was looked for.
    gave_up_pipe_ = !base::standard_input_has_a_producer() && !base::wait_for_standard_input({});
    note(gave_up_pipe_
             ? "standard input is silent, and is left out; -f - waits for it, and </dev/null skips it"
             : "waiting for the piped text");
    if (gave_up_pipe_) return {};
  }
  return base::read_text(stdin, "standard input");
}

void PromptInput::refuse_late_text() const {
  if (gave_up_pipe_ && base::standard_input_has_bytes())
    fail(ErrorKind::invalid_input,
         "the piped text came too late to be in the prompt; add -f - to wait for it");
}

}  // namespace octavo::cli
