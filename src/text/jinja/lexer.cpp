#include "text/jinja/lexer.h"

#include <algorithm>
#include <charconv>

#include "base/unicode.h"

namespace octavo::jinja {
namespace {

bool is_digit(char32_t letter) { return letter >= '0' && letter <= '9'; }

class Lexer {
 public:
  Lexer(TextView source, int& line) : rest_(source), line_(line) {}

  std::vector<Lexeme> run() {
    while (read_data()) {
      const char32_t opener = take(2)[1];
      if (peek() == '-' || peek() == '+') take(1);
      if (opener == '#') {
        read_comment();
      } else if (opener != '%' || !read_raw()) {
        read_tag(opener == '%');
      }
    }
    emit(Kind::end);
    return std::move(lexemes_);
  }

 private:
  using Kind = Lexeme::Kind;

  char32_t peek(std::size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : 0; }
  void emit(Kind kind, TextView text = {}, Value value = {}) {
    lexemes_.push_back({kind, line_, Text(text), std::move(value)});
  }

  TextView take(std::size_t count) {
    const TextView taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<int>(std::ranges::count(taken, U'\n'));
    if (!taken.empty()) at_line_start_ = taken.back() == '\n';
    return taken;
  }

  bool accept(TextView text) { return rest_.starts_with(text) && !take(text.size()).empty(); }
  void skip_space() { take(rest_.size() - strip(rest_, Ends::left).size()); }

  // Emits the `length` characters of literal text before a tag, without the white space that the tag strips.
  void emit_data(std::size_t length) {
    const bool began_line = at_line_start_;
    TextView data = take(length);
    const TextView stripped = strip(data, Ends::right);
    if (peek(2) == '-') {
      data = stripped;
    } else if (!rest_.empty() && peek(1) != '{' && peek(2) != '+') {
      const std::size_t line_start = data.rfind(U'\n') + 1;
      if ((line_start > 0 || began_line) && stripped.size() <= line_start) data = data.substr(0, line_start);
    }
    if (!data.empty()) emit(Kind::data, data);
  }

  // Reads literal text, and returns whether a tag follows it.
  bool read_data() {
    std::size_t at = rest_.find(U'{');
    while (at != rest_.npos && TextView(U"{%#").find(peek(at + 1)) == rest_.npos)
      at = rest_.find(U'{', at + 1);
    emit_data(at);
    return !rest_.empty();
  }

  bool accept_closer(const Text& closer) {
    if (accept(U'-' + closer)) {
      skip_space();
    } else if (accept(closer)) {
      if (closer != U"}}") accept(U"\n");
    } else {
      return closer != U"}}" && accept(U'+' + closer);
    }
    return true;
  }

  void read_comment() {
    const std::size_t end = rest_.find(U"#}");
    if (end == rest_.npos) fault("a comment is not closed");
    take(end > 0 && (peek(end - 1) == '-' || peek(end - 1) == '+') ? end - 1 : end);
    accept_closer(U"#}");
  }

  bool read_raw() {
    const TextView inside = strip(rest_, Ends::left);
    if (!inside.starts_with(U"raw")) return false;
    skip_space();
    take(TextView(U"raw").size());
    skip_space();
    if (!accept(U"%}") && !accept_closer(U"%}")) fault("raw takes no arguments");
    const Text filler = U"+- \t\n";
    std::size_t at = rest_.find(U"{%");
    while (at != rest_.npos && !strip(rest_.substr(at + 2), Ends::left, &filler).starts_with(U"endraw")) {
      at = rest_.find(U"{%", at + 1);
    }
    if (at == rest_.npos) fault("raw has no endraw");
    emit_data(at);
    take(rest_.find(U"endraw") + TextView(U"endraw").size());
    skip_space();
    if (!accept_closer(U"%}")) fault("endraw takes no arguments");
    return true;
  }

  void read_tag(bool is_block) {
    emit(is_block ? Kind::block_begin : Kind::output_begin);
    int open_braces = 0;
    for (skip_space(); open_braces > 0 || !accept_closer(is_block ? U"%}" : U"}}"); skip_space()) {
      if (rest_.empty()) fault("a tag is not closed");
      if (peek() == '"' || peek() == '\'') {
        read_string();
      } else if (is_digit(peek())) {
        read_number();
      } else if (base::is_word_character(peek())) {
        emit(Kind::name, take(std::ranges::find_if_not(rest_, base::is_word_character) - rest_.begin()));
      } else {
        open_braces += peek() == '{' ? 1 : peek() == '}' ? -1 : 0;
        const bool is_pair = (peek(1) == '=' && TextView(U"=!<>").find(peek()) != rest_.npos) ||
                             rest_.starts_with(U"//") || rest_.starts_with(U"**");
        emit(Kind::symbol, take(is_pair ? 2 : 1));
      }
    }
    emit(Kind::tag_end);
  }

  void read_number() {
    const auto digits_end = [&](std::size_t at) {
      while (is_digit(peek(at)) || (peek(at) == '_' && is_digit(peek(at + 1)))) ++at;
      return at;
    };
    const std::size_t whole = digits_end(0);
    std::size_t end = whole;
    if (lexemes_.back().text != U".") {  // In list.0.1, the digits are two indices and not one float.
      if (peek(end) == '.' && is_digit(peek(end + 1))) end = digits_end(end + 1);
      const std::size_t exponent = end + (peek(end + 1) == '-' || peek(end + 1) == '+' ? 2 : 1);
      if ((peek(end) == 'e' || peek(end) == 'E') && is_digit(peek(exponent))) end = digits_end(exponent);
    }
    std::string digits = to_utf8(take(end));
    std::erase(digits, '_');
    const auto parse = [&](auto number) {
      if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc()) {
        fault("the number {} is too large", digits);
      }
      return Value(number);
    };
    emit(Kind::literal, {}, end == whole ? parse(std::int64_t{}) : parse(double{}));
  }

  char32_t read_code(std::size_t digits, int base) {
    const std::string text = to_utf8(take(digits));
    std::uint32_t code = 0;
    const char* end = std::from_chars(text.data(), text.data() + text.size(), code, base).ptr;
    if (end != text.data() + digits || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) {
      fault("a string has a bad escape");
    }
    return code;
  }

  void read_escape(Text& out) {
    constexpr TextView kNames = U"abfnrtv\\'\"";
    constexpr TextView kMeanings = U"\a\b\f\n\r\t\v\\'\"";
    std::size_t octal = 0;
    while (octal < 3 && peek(octal) >= '0' && peek(octal) <= '7') ++octal;
    if (octal > 0) {
      out += read_code(octal, 8);
    } else if (peek() == 'x' || peek() == 'u' || peek() == 'U') {
      const char32_t kind = take(1)[0];
      out += read_code(kind == 'x' ? 2 : kind == 'u' ? 4 : 8, 16);
    } else if (kNames.find(peek()) != kNames.npos) {
      out += kMeanings[kNames.find(take(1)[0])];
    } else if (!accept(U"\n")) {
      out += U'\\';
    }
  }

  void read_string() {
    const TextView quote = take(1);
    Text text;
    while (!accept(quote)) {
      if (rest_.empty()) fault("a string is not closed");
      if (accept(U"\\")) {
        read_escape(text);
      } else {
        text += take(1);
      }
    }
    emit(Kind::literal, {}, std::move(text));
  }

  TextView rest_;
  int& line_;
  bool at_line_start_ = true;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> lex(TextView source, int& line) {
  Text unified = replace(replace(source, U"\r\n", U"\n"), U"\r", U"\n");
  if (unified.ends_with(U'\n')) unified.pop_back();
  return Lexer(unified, line).run();
}

}  // namespace octavo::jinja
