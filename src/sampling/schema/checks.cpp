#include "sampling/schema/checks.h"

#include <algorithm>
#include <bit>

#include "base/blanks.h"
#include "base/unicode.h"
#include "octavo/error.h"

namespace octavo::sampling::schema {
namespace {

// A number loses the zeros after its point, so that 1.0 is seen to start as 1 did.
std::string_view shortest_form(std::string_view member) {
  if (member.find_first_not_of("-.0123456789") != member.npos || member.find('.') == member.npos)
    return member;
  member = member.substr(0, member.find_last_not_of('0') + 1);
  return member.ends_with('.') ? member.substr(0, member.size() - 1) : member;
}

// The character that `escape` stands for, as a JSON string; or nothing while the escape is unfinished.
std::optional<formats::Json> unescaped(const std::string& escape) {
  const bool is_hex = escape.size() > 1 && escape[1] == 'u';
  const std::string high_byte = is_hex ? base::ascii_lower(escape.substr(2, 2)) : "";
  if (escape.size() < (high_byte >= "d8" && high_byte <= "db" ? 12U : is_hex ? 6U : 2U)) return std::nullopt;
  const formats::Json text = formats::Json::parse('"' + escape + '"', nullptr, /*allow_exceptions=*/false);
  return std::make_optional(text.is_string() ? text : formats::Json("\ufffd"));
}

formats::Json value_of(const std::string& member) {
  try {
    return formats::parse_json(member, "a member");
  } catch (const Error&) {
    return member;  // It is nested too deeply, or has a number that no float holds.
  }
}

}  // namespace

Progress DistinctMembers::read(char byte) {
  if (is_in_string_ && (byte == '\\' || !escape_.empty())) {
    escape_ += byte;
    if (const auto character = unescaped(escape_)) {
      const std::string quoted = character->dump();
      if (!is_after_key_) member_ += quoted.substr(1, quoted.size() - 2);
      escape_.clear();
    }
    return Progress::open;
  }
  if (is_in_string_) {
    is_in_string_ = byte != '"';
  } else if (base::is_blank(byte)) {
    return Progress::open;
  } else if (depth_ == 0 && std::string_view(",:]}").find(byte) != std::string_view::npos) {
    if (!finish_member()) return Progress::violated;
    is_after_key_ = byte == ':';
    return byte == ',' || byte == ':' ? Progress::open : Progress::closed;
  } else {
    is_in_string_ = byte == '"';
    depth_ += static_cast<int>(byte == '[' || byte == '{') - (byte == ']' || byte == '}');
  }
  if (!is_after_key_) member_ += byte;
  return Progress::open;
}

bool DistinctMembers::finish_member() {
  if (member_.empty()) return true;
  formats::Json value = value_of(member_);
  if (earlier_->values.contains(value)) return false;
  auto more = std::make_shared<Earlier>(*earlier_);
  more->values.insert(std::move(value));
  more->texts.emplace(shortest_form(member_));
  earlier_ = std::move(more);
  member_.clear();
  return true;
}

bool DistinctMembers::may_be_repeating() const {
  const std::string start(shortest_form(member_));
  const auto text = earlier_->texts.lower_bound(start);
  return !is_after_key_ && text != earlier_->texts.end() && text->starts_with(start);
}

Progress LengthLimit::read(char byte) {
  if (is_quoted_ && partial_.empty() && byte == '"') return Progress::closed;
  partial_ += byte;
  const std::optional<char32_t> character = finished_character();
  if (!character) return Progress::open;
  partial_.clear();
  state_ = automaton_->next(state_, *character);
  if (state_ == Automaton::kDead)
    return Progress::closed;  // The string belongs to another branch of a union.
  if (automaton_->distance(state_) > --left_) return Progress::violated;
  return !is_quoted_ && automaton_->accepts(state_) ? Progress::closed : Progress::open;
}

std::optional<char32_t> LengthLimit::finished_character() const {
  if (!is_quoted_ || partial_.front() != '\\') {
    if (std::ssize(partial_) < std::countl_one(static_cast<unsigned char>(partial_.front())))
      return std::nullopt;
    return base::first_code_point(partial_);
  }
  const auto character = unescaped(partial_);
  if (!character) return std::nullopt;
  return base::first_code_point(character->get_ref<const std::string&>());
}

CharacterSet LengthLimit::possible_characters() const {
  if (!is_quoted_ || partial_.front() != '\\') {
    const int size = std::countl_one(static_cast<unsigned char>(partial_.front()));
    char32_t first = static_cast<unsigned char>(partial_.front()) & (0x7fU >> size);
    for (const unsigned char byte : partial_.substr(1)) first = first << 6U | (byte & 0x3fU);
    const std::size_t free_bits = 6 * (size - partial_.size());
    const char32_t lowest = size == 2 ? 0x80 : size == 3 ? 0x800 : 0x10000;
    return {{std::max<char32_t>(first << free_bits, lowest), ((first + 1) << free_bits) - 1}};
  }
  if (partial_.size() <= 2) return escapable_characters();
  const std::string digits = partial_.substr(2, 4);
  const std::size_t free_bits = 4 * (4 - digits.size());
  const char32_t first = std::strtoul(digits.c_str(), nullptr, 16) << free_bits,
                 last = first + (1U << free_bits) - 1;
  const CharacterSet basic = CharacterSet{{first, last}} & escapable_characters();
  return first <= 0xdbff && last >= 0xd800 ? basic | CharacterSet{{0x10000, 0x10ffff}} : basic;
}

bool LengthLimit::can_pause() const {
  if (partial_.empty()) return true;
  const CharacterSet possible = possible_characters();
  bool is_this_branch = false;
  for (const auto& [next, characters] : automaton_->edges(state_)) {
    if ((characters & possible).empty()) continue;
    if (automaton_->distance(next) < left_) return true;
    is_this_branch = true;
  }
  return !is_this_branch;
}

}  // namespace octavo::sampling::schema
