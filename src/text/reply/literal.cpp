#include "text/reply/literal.h"

#include <fmt/core.h>

#include <charconv>

#include "base/blanks.h"
#include "base/unicode.h"
#include "formats/json.h"

namespace octavo::reply {
namespace {

constexpr int kMaxDepth = formats::kMaxJsonDepth / 2;
constexpr std::uint32_t kLastCodePoint = 0x10ffff;

bool is_json_number(std::string_view word) {
  return !word.empty() && (word.front() == '-' || (word.front() >= '0' && word.front() <= '9')) &&
         formats::Json::accept(word.begin(), word.end());
}

std::uint32_t hexadecimal(std::string_view digits) {
  std::uint32_t value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
  return value;
}

std::string as_json_escape(std::uint32_t code_point) {
  if (code_point <= 0xffff) return fmt::format("\\u{:04x}", code_point);
  std::string character;
  base::append_utf8(character, code_point);
  return character;
}

class LiteralReader {
 public:
  LiteralReader(Cursor& cursor, const LiteralStyle& style, std::string& json)
      : cursor_(cursor), style_(style), json_(json) {}

  bool value(int depth) {
    if (depth > kMaxDepth) return false;
    if (starts_string()) return string();
    if (cursor_.take("{")) return container("}", depth);
    if (cursor_.take("[")) return container("]", depth);
    if ((depth == 0 || is_python_call_) && cursor_.take("(")) {
      is_python_call_ = true;
      return container(")", depth);
    }
    cursor_.skip_blanks();
    const std::string_view word = cursor_.take_while(
        [](char byte) { return is_word_byte(byte) || byte == '-' || byte == '+' || byte == '.'; });
    for (const auto& [json, python] : {std::pair("true", "True"), {"false", "False"}, {"null", "None"}}) {
      if (word == json || word == python) return write(json);
    }
    return is_json_number(word) && write(word);
  }

  bool key() {
    if (starts_string()) {
      if (!string()) return false;
    } else {
      cursor_.skip_blanks();
      const std::string_view word = cursor_.take_while([](char byte) {
        return !base::is_blank(byte) && std::string_view(":=,{}[]()<\"").find(byte) == std::string_view::npos;
      });
      if (word.empty()) return false;
      write('"' + escaped(word) + '"');
    }
    return cursor_.take(":") || cursor_.take("=");
  }

 private:
  bool write(std::string_view text) {
    cursor_.write(json_, text);
    return true;
  }

  bool starts_string() { return cursor_.sees(style_.quote) || cursor_.sees("\"") || cursor_.sees("'"); }

  bool container(std::string_view close, int depth) {
    const bool is_list = close == "]" || (close == ")" && depth > 0);  // The second is a tuple.
    write(is_list ? "[" : "{");
    for (bool is_first = true; !cursor_.is_waiting(); is_first = false) {
      while (cursor_.take(",")) {
      }
      if (cursor_.take(close) || cursor_.sees("]") || cursor_.sees("}") || cursor_.sees(style_.end_marker))
        return write(is_list ? "]" : "}");
      std::string name;
      if (!is_list && !read_key(cursor_, style_, name)) return false;
      write(is_first ? "" : ",");
      if (!is_list) write(name + ":");
      if (!value(depth + 1)) return false;
    }
    return false;
  }

  // A quote ends a string only if something that can follow a string comes next.
  bool is_after_string() {
    const std::size_t after_quote = cursor_.position();
    cursor_.skip_blanks();
    const bool has_gap = cursor_.position() > after_quote;
    const std::string_view followers = is_python_call_ ? ",:}])" : ",:}]";
    const bool is_after = cursor_.is_at_end() || followers.find(cursor_.rest().front()) != followers.npos ||
                          (has_gap && cursor_.rest().front() == '"') || cursor_.sees(style_.end_marker);
    cursor_.move_to(after_quote);
    return is_after;
  }

  void escape() {
    if (cursor_.is_at_end()) return;
    const std::string_view rest = cursor_.rest();
    const std::size_t digits = rest.front() == 'u'                      ? 4
                               : rest.front() == 'x'                    ? 2
                               : rest.front() == 'U' && is_python_call_ ? 8
                                                                        : 0;
    const std::string_view code = rest.substr(1, digits);
    const bool is_hexadecimal = code.find_first_not_of("0123456789abcdefABCDEF") == code.npos;
    if (is_hexadecimal && code.size() < digits) cursor_.wait();
    if (digits > 0 && is_hexadecimal && code.size() == digits && hexadecimal(code) <= kLastCodePoint) {
      write(as_json_escape(hexadecimal(code)));
    } else if (std::string_view("\"\\/bfnrt'").find(rest.front()) != rest.npos) {
      write(rest.front() == '\'' ? "'" : std::string{'\\', rest.front()});
    } else {
      write("\\\\");  // As in a regular expression or a Windows path.
      return;
    }
    cursor_.move_to(cursor_.position() + 1 + digits);
  }

  bool string() {
    const bool is_raw = cursor_.sees(style_.quote);
    const std::string quote = is_raw ? style_.quote : cursor_.sees("'") ? "'" : "\"";
    cursor_.take(quote);
    write("\"");
    while (!cursor_.is_at_end() && !cursor_.is_waiting()) {
      const bool is_quote = cursor_.starts_with(quote);
      const std::size_t begin = cursor_.position();
      cursor_.move_to(begin + (is_quote ? quote.size() : 1));
      if (is_quote && (is_raw || is_after_string())) return write("\"");
      if (!is_raw && cursor_.since(begin) == "\\") {
        escape();
      } else {
        write(escaped(cursor_.since(begin)));
      }
    }
    return false;
  }

  Cursor& cursor_;
  const LiteralStyle& style_;
  std::string& json_;
  bool is_python_call_ = false;
};

}  // namespace

bool read_literal(Cursor& cursor, const LiteralStyle& style, std::string& json) {
  return LiteralReader(cursor, style, json).value(0);
}

bool read_key(Cursor& cursor, const LiteralStyle& style, std::string& key) {
  return LiteralReader(cursor, style, key).key();
}

std::string escaped(std::string_view text) {
  std::string json;
  for (const char byte : text) {
    if (byte == '"' || byte == '\\') {
      json += {'\\', byte};
    } else if (byte == '\n') {
      json += "\\n";
    } else if (static_cast<unsigned char>(byte) < ' ') {
      json += fmt::format("\\u{:04x}", static_cast<int>(byte));
    } else {
      json += byte;
    }
  }
  return json;
}

}  // namespace octavo::reply
