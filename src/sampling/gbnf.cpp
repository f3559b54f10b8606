#include "sampling/gbnf.h"

#include <algorithm>
#include <charconv>

#include "base/fail.h"
#include "base/text_file.h"
#include "base/unicode.h"

namespace octavo::sampling {
namespace {

constexpr std::string_view kNameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
constexpr char32_t kLastCodePoint = 0x10FFFF;

class GbnfRewriter {
 public:
  GbnfRewriter(std::string_view gbnf, std::span<const std::string> pieces)
      : whole_(gbnf), rest_(gbnf), pieces_(pieces) {}

  std::string rewrite() {
    while (!rest_.empty()) {
      const char next = rest_.front();
      if (next == '#') {
        take(rest_.find_first_of("\r\n"));
      } else if (next == ' ' || next == '\t' || next == '\r' || next == '\n') {
        out_ += take(1);
      } else if (next == '|' || next == ')') {
        end_alternative();
        out_ += take(1);
        lacks_element_ = next == '|';
      } else if (next == '(' || rest_.starts_with("::=")) {
        out_ += take(next == '(' ? 1 : 3);
        lacks_element_ = true;
      } else {
        rewrite_element();
        lacks_element_ = false;
      }
    }
    end_alternative();
    return std::move(out_);
  }

 private:
  [[noreturn]] void refuse(std::string_view complaint) const {
    fail(ErrorKind::invalid_input, "the grammar's line {} {}, before '{}'",
         1 + std::count(whole_.begin(), whole_.end() - rest_.size(), '\n'), complaint,
         base::printable(rest_, 20));
  }

  std::string_view take(std::size_t bytes) {
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view take_through(char last) {
    const std::size_t end = rest_.find(last);
    if (end == rest_.npos) refuse(fmt::format("lacks a closing {}", last));
    return take(end + 1);
  }

  void end_alternative() {
    if (lacks_element_) out_.insert(out_.find_last_not_of(" \t\r\n") + 1, "\"\"");
  }

  void rewrite_element() {
    const char next = rest_.front();
    if (next == '"' || next == '[') return rewrite_characters();
    if (next == '<' || next == '!') return rewrite_token();
    if (next == '{') {
      out_ += take_through('}');
    } else if (next == '*' || next == '+' || next == '?') {
      out_ += take(1);
    } else if (next == '.') {
      take(1);
      out_ += R"([\u0000-\U0010FFFF])";
    } else {
      const std::string_view name = take(rest_.find_first_not_of(kNameLetters));
      if (name.empty()) refuse("has a character that GBNF does not use");
      if (rest_.substr(std::min(rest_.find_first_not_of(" \t"), rest_.size())).starts_with("::="))
        end_alternative();
      // The prefix keeps a name from being a number or one of XGrammar's own words.
      out_ += fmt::format("{}{}", name == "root" ? "" : "rule-", name);
    }
  }

  void rewrite_characters() {
    const bool is_class = rest_.front() == '[';
    out_ += take(rest_.starts_with("[^") ? 2 : 1);
    while (!rest_.starts_with(is_class ? ']' : '"')) {
      out_ += fmt::format("\\U{:08X}", static_cast<std::uint32_t>(take_character()));
      if (!is_class || !rest_.starts_with('-') || rest_.starts_with("-]")) continue;
      out_ += take(1);
      out_ += fmt::format("\\U{:08X}", static_cast<std::uint32_t>(take_character()));
    }
    out_ += take(1);
  }

  char32_t take_character() {
    if (rest_.empty() || rest_ == "\\") refuse("ends inside quotes or brackets");
    if (!rest_.starts_with('\\')) return base::first_code_point(take(base::first_character_bytes(rest_)));
    const char kind = rest_[1];
    if (const std::size_t at = std::string_view("trn\\\"[]-").find(kind); at != std::string_view::npos) {
      take(2);
      return "\t\r\n\\\"[]-"[at];
    }
    const std::size_t size = kind == 'x' ? 2 : kind == 'u' ? 4 : kind == 'U' ? 8 : 0;
    const std::string_view digits = rest_.substr(2, size);
    std::uint32_t code = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr;
    if (size == 0 || static_cast<std::size_t>(end - digits.data()) != size || code > kLastCodePoint)
      refuse("has an unknown escape");
    take(2 + size);
    return code;
  }

  // A token is <[ID]> or <NAME>, and with a ! before it stands for all the others.
  void rewrite_token() {
    const bool is_excluded = rest_.starts_with('!');
    take(is_excluded ? 1 : 0);
    const std::string_view name = take_through('>');
    std::size_t token = std::ranges::find(pieces_, name) - pieces_.begin();
    if (name.starts_with("<[") && name.ends_with("]>")) std::from_chars(name.data() + 2, &name.back(), token);
    if (token >= pieces_.size()) refuse("names a token that the model does not have");
    out_ += fmt::format(" {}({})", is_excluded ? "ExcludeToken" : "Token", token);
  }

  std::string_view whole_, rest_;
  std::span<const std::string> pieces_;
  std::string out_;
  bool lacks_element_ = false;  // The current alternative is empty so far.
};

}  // namespace

std::string gbnf_to_ebnf(std::string_view gbnf, std::span<const std::string> pieces) {
  return GbnfRewriter(gbnf, pieces).rewrite();
}

}  // namespace octavo::sampling
