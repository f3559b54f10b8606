#include "sampling/automata/regex_syntax.h"

#include <charconv>
#include <map>
#include <optional>
#include <utility>

#include "base/unicode.h"
#include "octavo/error.h"
#include "sampling/automata/automaton.h"

namespace octavo::sampling {
namespace {

using Kind = RegexTerm::Kind;

constexpr int kMaxGroupDepth = 100, kMaxUnicodeClasses = 32;

RegexTerm character_term(CharacterSet set) { return {.kind = Kind::character, .characters = std::move(set)}; }

RegexTerm lookahead_term(RegexTerm inner, bool is_negated) {
  RegexTerm term{.kind = Kind::lookahead, .is_negated = is_negated};
  term.parts.push_back(std::move(inner));
  return term;
}

class RegexParser {
 public:
  explicit RegexParser(std::string_view pattern) : rest_(pattern) { ignores_case_ = eat("(?i)"); }

  RegexTerm parse() {
    RegexTerm whole = choice();
    if (!rest_.empty()) reject("an unmatched )");
    return whole;
  }

 private:
  [[noreturn]] static void reject(const std::string& what) { throw Unenforceable("a pattern with " + what); }

  bool eat(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  char32_t take() {
    if (rest_.empty()) reject("an unfinished class or escape");
    return base::first_code_point(std::exchange(rest_, rest_.substr(base::first_character_bytes(rest_))));
  }

  std::string take_until(char end) {
    const std::size_t size = rest_.find(end);
    if (size == rest_.npos) reject(std::string("a missing ") + end);
    return std::string(std::exchange(rest_, rest_.substr(size + 1)).substr(0, size));
  }

  RegexTerm choice() {
    RegexTerm term{.kind = Kind::choice};
    do {
      term.parts.emplace_back();
      while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')')
        term.parts.back().parts.push_back(repeated(atom()));
    } while (eat("|"));
    return term;
  }

  RegexTerm repeated(RegexTerm atom) {
    RegexTerm term{.kind = Kind::repeat};
    if (eat("+")) {
      term.min = 1;
    } else if (eat("?")) {
      term.max = 1;
    } else if (!eat("*") && !read_counts(term)) {
      return atom;
    }
    eat("?");  // A lazy repeat matches the same strings.
    if (RegexTerm again; read_counts(again)) reject("a repeat of a repeat");
    term.parts.push_back(std::move(atom));
    return term;
  }

  // Reads {n}, {n,}, {,m} or {n,m}. Any other brace stands for itself.
  bool read_counts(RegexTerm& term) {
    const std::size_t end = rest_.starts_with('{') ? rest_.find_first_not_of("0123456789,", 1) : rest_.npos;
    if (end == rest_.npos || end == 1 || rest_[end] != '}') return false;
    const std::string counts = take_until('}').substr(1);
    const std::size_t comma = counts.find(',');
    const std::string min = counts.substr(0, comma), max = counts.substr(comma + 1);
    term.min = min.empty() ? 0 : number(min, 10);
    if (!max.empty()) term.max = number(max, 10);
    if (term.max.value_or(term.min) < term.min) reject("a repeat whose counts are out of order");
    return true;
  }

  static int number(std::string_view digits, int base) {
    int value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    if (error != std::errc() || end != digits.data() + digits.size() || value < 0) reject("a bad number");
    return value;
  }

  RegexTerm atom() {
    if (eat("(")) return group();
    if (eat("[")) return character_term(character_class());
    if (eat(".")) {
      return character_term(is_under_negation_ ? ~CharacterSet::of('\n')
                                               : ~CharacterSet{{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}});
    }
    if (eat("^") || eat("\\A")) return {.kind = Kind::start};
    if (eat("$") || eat("\\Z") || eat("\\z"))
      return lookahead_term(character_term(CharacterSet::all()), true);
    if (const bool is_negated = eat("\\B"); is_negated || eat("\\b"))
      return {.kind = Kind::word_boundary, .characters = shorthand('w', false), .is_negated = is_negated};
    if (std::string_view("*+?").find(rest_[0]) != rest_.npos) reject("a repeat of nothing");
    const std::optional<CharacterSet> escape = class_escape(is_under_negation_);
    return character_term(in_both_cases(escape ? *escape : CharacterSet::of(character())));
  }

  RegexTerm group() {
    if (++depth_ > kMaxGroupDepth) reject("groups nested more than 100 deep");
    if (eat("?<=") || eat("?<!")) reject("a lookbehind");
    const bool is_negated = eat("?!"), is_lookahead = is_negated || eat("?=");
    if (!is_lookahead && (eat("?<") || eat("?P<"))) {
      take_until('>');
    } else if (!is_lookahead && !eat("?:") && eat("?")) {
      reject("flags other than a leading (?i)");
    }
    is_under_negation_ ^= is_negated;
    RegexTerm inner = choice();
    is_under_negation_ ^= is_negated;
    if (!eat(")")) reject("a missing )");
    --depth_;
    return is_lookahead ? lookahead_term(std::move(inner), is_negated) : std::move(inner);
  }

  CharacterSet character_class() {
    const bool is_negated = eat("^"), is_wide = is_under_negation_ != is_negated;
    std::vector<CharacterSet::Range> ranges;
    while (!eat("]")) {
      if (rest_.starts_with("[:") && rest_.find(":]") != rest_.npos) reject("a POSIX class");
      const CharacterSet set = class_member(is_wide);
      ranges.insert(ranges.end(), set.ranges().begin(), set.ranges().end());
    }
    const CharacterSet set = in_both_cases(CharacterSet(ranges));
    return is_negated ? ~set : set;
  }

  CharacterSet class_member(bool is_wide) {
    if (const auto escape = class_escape(is_wide)) return *escape;
    const char32_t first = character();
    if (rest_.starts_with("-]") || !eat("-")) return CharacterSet::of(first);
    if (const auto escape = class_escape(is_wide)) return CharacterSet{{first, first}, {'-', '-'}} | *escape;
    const char32_t last = character();
    if (last < first) reject("a range that is out of order");
    return {{first, last}};
  }

  // Reads an escape such as \d, if one is next. If `is_wide`, it has its widest meaning, because it is
  // excluded.
  std::optional<CharacterSet> class_escape(bool is_wide) {
    if (rest_.substr(0, 2).find_first_of("dwsDWSpP", 1) != 1 || !eat("\\")) return std::nullopt;
    const char32_t letter = take();
    if (letter == 'p' || letter == 'P') return letter == 'p' ? property() : ~property();
    return letter >= 'a' ? shorthand(letter, is_wide) : ~shorthand(letter - 'A' + 'a', !is_wide);
  }

  // One character, which may be escaped, and may be a lone surrogate.
  char32_t character() {
    if (!eat("\\")) return take();
    const char32_t letter = take();
    if (letter == 'x' || letter == 'u') return hex_escape(letter == 'x' ? 2 : 4);
    if (const std::size_t index = std::u32string_view(U"btnvfr").find(letter); index != rest_.npos)
      return '\b' + index;
    if (letter == '0' && rest_.find_first_of("0123456789") != 0) return 0;
    if (letter == 'k' || (letter >= '0' && letter <= '9')) reject("a backreference");
    if (CharacterSet{{'a', 'z'}, {'A', 'Z'}}.contains(letter))
      reject(std::string("the unknown escape \\") + static_cast<char>(letter));
    return letter;
  }

  char32_t hex_escape(std::size_t digits) {
    if (eat("{")) return number(take_until('}'), 16);
    if (rest_.size() < digits) reject("an unfinished class or escape");
    const char32_t unit = number(std::exchange(rest_, rest_.substr(digits)).substr(0, digits), 16);
    if (unit < 0xd800 || unit > 0xdbff || rest_.size() < 6 || !rest_.starts_with("\\u")) return unit;
    const char32_t low = number(rest_.substr(2, 4), 16);
    if (low < 0xdc00 || low > 0xdfff) return unit;
    rest_.remove_prefix(6);
    return 0x10000 + ((unit & 0x3ffU) << 10U) + (low & 0x3ffU);
  }

  CharacterSet shorthand(char32_t letter, bool is_wide) {
    if (letter == 'd') return is_wide ? unicode_class("\\p{Nd}") : CharacterSet{{'0', '9'}};
    if (letter == 'w') {
      return is_wide ? unicode_class("[\\p{L}\\p{N}_]")
                     : CharacterSet{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    }
    const CharacterSet spaces{{'\t', '\r'},     {' ', ' '},       {0xa0, 0xa0},
                              {0x1680, 0x1680}, {0x2000, 0x200a}, {0x2028, 0x2029},
                              {0x202f, 0x202f}, {0x205f, 0x205f}, {0x3000, 0x3000}};
    return is_wide ? spaces | CharacterSet{{0x1c, 0x1f}, {0x85, 0x85}, {0xfeff, 0xfeff}} : spaces;
  }

  CharacterSet property() {
    std::string name;
    if (eat("{")) {
      name = take_until('}');
    } else {
      base::append_utf8(name, take());
    }
    try {
      return unicode_class("\\p{" + name + "}");
    } catch (const Error&) {
      reject("an unknown Unicode property");
    }
  }

  const CharacterSet& unicode_class(const std::string& name) {
    if (unicode_classes_.contains(name)) return unicode_classes_[name];
    if (unicode_classes_.size() == kMaxUnicodeClasses) reject("more than 32 Unicode properties");
    return unicode_classes_[name] = CharacterSet::matching(name);
  }

  CharacterSet in_both_cases(const CharacterSet& set) const {
    return ignores_case_ ? set.with_both_cases() : set;
  }

  std::string_view rest_;
  bool ignores_case_ = false;
  bool is_under_negation_ = false;  // Inside an odd number of negative lookaheads.
  int depth_ = 0;
  std::map<std::string, CharacterSet> unicode_classes_;
};

}  // namespace

RegexTerm parse_regex(std::string_view pattern) { return RegexParser(pattern).parse(); }

}  // namespace octavo::sampling
