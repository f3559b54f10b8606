#include "text/tokenizer/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <cctype>
#include <new>

#include "base/fail.h"
#include "base/text_file.h"

namespace octavo::text {
namespace {

// Expands \s and \S, because PCRE2's \s matches U+180E, which Unicode and the tokenizers library do not count
// as a space.
std::string with_unicode_spaces(std::string_view pattern) {
  constexpr std::string_view kSpaces = R"(\t-\r\x{85}\p{Z})";
  std::string out;
  bool in_class = false;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view two = pattern.substr(i, 2);
    if (in_class && two == "&&") {  // PCRE2 would read it as two ampersands.
      fail(ErrorKind::bad_file, "the tokenizer's pattern '{}' is not supported: it intersects classes",
           base::printable(pattern));
    }
    if (pattern[i] != '\\') {
      in_class = pattern[i] == '[' || (in_class && pattern[i] != ']');
      out += pattern[i];
      continue;
    }
    ++i;
    if (two == "\\s") {
      out += in_class ? std::string(kSpaces) : fmt::format("[{}]", kSpaces);
    } else {
      out += two == "\\S" && !in_class ? fmt::format("[^{}]", kSpaces) : std::string(two);
    }
  }
  return out;
}

std::string pcre_message(int code) {
  std::array<PCRE2_UCHAR, 200> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

}  // namespace

Regex::Regex(std::string_view pattern) {
  const std::string adapted = with_unicode_spaces(pattern);
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(adapted.data()), adapted.size(),
                                   PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error,
                                   &offset, nullptr);
  if (code == nullptr) {
    fail(ErrorKind::bad_file, "the tokenizer's pattern '{}' is not supported: {}", base::printable(pattern),
         pcre_message(error));
  }
  code_.reset(code, pcre2_code_free);
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);  // If this fails, PCRE2 uses its interpreter.
}

void Regex::find_all(std::string_view text, std::vector<ByteRange>& matches) const {
  matches.clear();
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!data) throw std::bad_alloc();
  const auto match = [&](std::size_t from, std::uint32_t options) {
    return pcre2_match(static_cast<const pcre2_code*>(code_.get()), reinterpret_cast<PCRE2_SPTR>(text.data()),
                       text.size(), from, options | PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, data.get(), nullptr);
  };
  for (std::size_t from = 0; from < text.size(); from = matches.back().end) {
    int result = match(from, 0);
    // Retry without the JIT if its stack overflows: the interpreter keeps its backtracking state on the heap.
    if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = match(from, PCRE2_NO_JIT);
    if (result == PCRE2_ERROR_NOMATCH) return;
    if (result < 0) {
      fail(ErrorKind::invalid_input,
           "the tokenizer's pattern gives up at byte {} ({}); break up the long run there", from,
           pcre_message(result));
    }
    const PCRE2_SIZE* range = pcre2_get_ovector_pointer(data.get());
    matches.push_back({range[0], range[1]});
  }
}

std::string Regex::quote(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (c > 0 && std::isalnum(c) == 0) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

}  // namespace octavo::text
