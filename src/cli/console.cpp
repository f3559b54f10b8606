#include "cli/console.h"

#include <cstdio>
#include <utility>

#include "base/fail.h"
#include "base/os/folder.h"
#include "base/os/standard_input.h"
#include "base/os/stream.h"
#include "base/text_file.h"
#include "formats/json.h"

namespace octavo::cli {
namespace {

// The least time before a line of progress is shown.
constexpr double kFirstProgressMs = 400;
constexpr double kUpdatedProgressMs = 100;
constexpr double kLoggedProgressMs = 2000;

constexpr std::uint64_t kMegabyte = 1'000'000;

void print_to_stderr(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
  std::fflush(stderr);
}

}  // namespace

void print(std::string_view text) {
  if (text.empty()) return;
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  const std::error_code error = base::last_system_error();
  fail(ErrorKind::io, "cannot write the output: {}{}", error.message(),
       base::is_out_of_space(error) ? "; make room on the disk" : "");
}

void note(std::string_view text) { print_to_stderr(std::string(text) + "\n"); }

std::string read_file_or_standard_input(const std::optional<std::string>& file) {
  if (file && *file != "-") return base::read_text_file(*file);
  if (!file && base::is_terminal(stdin)) {
    fail(ErrorKind::invalid_argument, "give a text in quotes, a file with -f, or pipe one in");
  }
  return base::read_text(stdin, "standard input");
}

std::string read_input(const Arguments& arguments) {
  std::string text = arguments.text ? base::decode_text(*arguments.text, "the text on the command line")
                                    : read_file_or_standard_input(arguments.file);
  const bool has_own_text = arguments.text || arguments.file.value_or("-") != "-";
  if (has_own_text && base::standard_input_kind() != base::InputKind::none &&
      base::standard_input_has_bytes())
    note("standard input is not read, since another text is given");
  return text;
}

void Progress::show(std::string_view task, std::uint64_t done, std::uint64_t total, std::string_view unit) {
  const bool terminal = base::is_terminal(stderr);
  if (done >= total) return clear();
  const double terminal_wait_ms = on_screen_ ? kUpdatedProgressMs : kFirstProgressMs;
  if (milliseconds_since(last_) < (terminal ? terminal_wait_ms : kLoggedProgressMs)) return;
  last_ = Clock::now();
  const std::string line = fmt::format("{}: {}% ({} of {} {})", task, done * 100 / total, done, total, unit);
  print_to_stderr(terminal ? "\r" + line + "\033[K" : line + "\n");
  on_screen_ = terminal;
}

void Progress::clear() {
  if (on_screen_) print_to_stderr("\r\033[K");
  on_screen_ = false;
}

DownloadCallback show_downloads(Progress& progress) {
  return [&progress, current = std::string(),
          retry_reason = std::string()](const DownloadProgress& download) mutable {
    if (std::exchange(retry_reason, download.retry_reason) != download.retry_reason &&
        !retry_reason.empty()) {
      progress.clear();
      note(retry_reason);
    }
    if (!retry_reason.empty()) return;
    if (download.file != current) {
      progress.clear();
      current = download.file;
      note(fmt::format("downloading {} ({:.1f} MB)", base::printable(current), download.total_bytes / 1e6));
    }
    progress.show("downloading", download.done_bytes / kMegabyte, download.total_bytes / kMegabyte, "MB");
  };
}

Options with_console_callbacks(Options options, Progress& progress) {
  options.on_download = show_downloads(progress);
  options.on_compile = [&progress](int done, int total) {
    progress.show("compiling", done, total, "graphs");
  };
  options.on_pack = [&progress](std::uint64_t done, std::uint64_t total) {
    progress.show("packing the weights", done / kMegabyte, total / kMegabyte, "MB");
  };
  options.on_calibrate = [&progress](int done, int total) {
    progress.show("calibrating the weights", done, total, "parts");
  };
  options.on_warning = [](const std::string& warning) { note("octavo: warning: " + warning); };
  return options;
}

Engine load_engine(const Arguments& arguments) {
  Progress progress;
  Engine engine(arguments.model, with_console_callbacks(arguments.options, progress));
  const int context = formats::parse_json(engine.info(), "info")["cache"]["context"];
  const auto& given = arguments.options.values;
  if (engine.context() < context && (given.contains("cache_memory") || given.contains("context"))) {
    note(fmt::format(
        "the context is {} tokens and not {}, as the KV cache holds no more; --cache-memory raises it",
        engine.context(), context));
  }
  return engine;
}

bool has_filled_context(const Engine& engine, const GenerateOptions& options, const Generation& answer) {
  return answer.finish_reason == FinishReason::length && std::ssize(answer.tokens) != options.max_tokens &&
         answer.prompt_tokens + std::ssize(answer.tokens) >= engine.context();
}

std::string summarise(const Generation& generation) {
  const int computed = generation.prompt_tokens - generation.cached_tokens;
  std::string line = fmt::format("prompt: {} tokens ({} cached) in {:.0f} ms", generation.prompt_tokens,
                                 generation.cached_tokens, generation.prefill_ms);
  if (computed > 1 && generation.prefill_ms > 0)
    line += fmt::format(", {:.0f}/s", computed * 1000 / generation.prefill_ms);
  if (generation.replayed_tokens > 0)
    line += fmt::format(", {} replayed for the recurrent state", generation.replayed_tokens);
  if (generation.density < 1) line += fmt::format(", density {:.2f}", generation.density);
  line += fmt::format("; answer: {} tokens", generation.tokens.size());
  if (generation.tokens.size() > 1) {
    line += fmt::format(", {:.1f}/s",
                        static_cast<double>(generation.tokens.size() - 1) * 1000 / generation.decode_ms);
  }
  if (generation.draft.proposed > 0) line += fmt::format(", {} drafted", generation.draft.accepted);
  return line + fmt::format("; seed: {}", generation.seed);
}

}  // namespace octavo::cli
