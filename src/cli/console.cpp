#include "cli/console.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/fail.h"
#include "base/text_file.h"

namespace octavo::cli {

void print(std::string_view text) {
  if (text.empty() ||
      (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0))
    return;
  fail(ErrorKind::io, "cannot write the output: {}{}", std::generic_category().message(errno),
       errno == ENOSPC ? "; make room on the disk" : "");
}

void print_answer(std::string_view text) {
  if (::isatty(STDOUT_FILENO) == 0) return print(text);
  std::string shown;
  for (const char byte : text) {
    const bool control = byte >= 0 && byte < ' ' && byte != '\n' && byte != '\t';
    shown += control ? std::string{'^', static_cast<char>(byte + '@')} : std::string(1, byte);
  }
  print(shown);
}

void note(std::string_view text) {
  std::fprintf(stderr, "%.*s\n", static_cast<int>(text.size()), text.data());
}

std::string read_input(const Arguments& arguments) {
  if (arguments.text) return base::decode_text(*arguments.text, "the text on the command line");
  if (arguments.file && *arguments.file != "-") return base::read_text_file(*arguments.file);
  if (!arguments.file && ::isatty(STDIN_FILENO) != 0) {
    fail(ErrorKind::invalid_argument, "give a text in quotes, a file with -f, or pipe one in");
  }
  return base::read_text(stdin, "standard input");
}

void Progress::show(std::string_view task, std::uint64_t done, std::uint64_t total, std::string_view unit) {
  const bool terminal = ::isatty(STDERR_FILENO) != 0;
  if (done >= total) return clear();
  if (milliseconds_since(last_) < (!terminal ? 2000 : on_screen_ ? 100 : 400)) return;
  last_ = Clock::now();
  const std::string line = fmt::format("{}: {}% ({} of {} {})", task, done * 100 / total, done, total, unit);
  std::fprintf(stderr, terminal ? "\r%s\033[K" : "%s\n", line.c_str());
  on_screen_ = terminal;
}

void Progress::clear() {
  if (on_screen_) std::fputs("\r\033[K", stderr);
  on_screen_ = false;
}

DownloadCallback show_downloads(Progress& progress) {
  return [&progress, current = std::string()](const DownloadProgress& download) mutable {
    constexpr std::uint64_t kMegabyte = 1'000'000;
    if (download.file != current) {
      progress.clear();
      current = download.file;
      note(fmt::format("downloading {} ({:.1f} MB)", base::printable(current), download.total_bytes / 1e6));
    }
    progress.show("downloading", download.done_bytes / kMegabyte, download.total_bytes / kMegabyte, "MB");
  };
}

Engine load_engine(const Arguments& arguments) {
  Progress progress;
  Options options = arguments.options;
  options.on_download = show_downloads(progress);
  options.on_warning = [](const std::string& warning) { note("octavo: warning: " + warning); };
  return Engine(arguments.model, options);
}

std::string summarise(const Generation& generation) {
  const int computed = generation.prompt_tokens - generation.cached_tokens;
  std::string line = fmt::format("prompt: {} tokens ({} cached) in {:.0f} ms", generation.prompt_tokens,
                                 generation.cached_tokens, generation.prefill_ms);
  if (computed > 1 && generation.prefill_ms > 0)
    line += fmt::format(", {:.0f}/s", computed * 1000 / generation.prefill_ms);
  if (generation.density < 1) line += fmt::format(", density {:.2f}", generation.density);
  line += fmt::format("; answer: {} tokens", generation.tokens.size());
  if (generation.tokens.size() > 1) {
    line += fmt::format(", {:.1f}/s",
                        static_cast<double>(generation.tokens.size() - 1) * 1000 / generation.decode_ms);
  }
  if (generation.draft.proposed > 0) line += fmt::format(", {} drafted", generation.draft.accepted);
  return line;
}

}  // namespace octavo::cli
