#include "text/reply/phrase.h"

#include "base/blanks.h"

namespace octavo::reply {
namespace {

std::size_t term_length(std::string_view text) {
  if (is_word_byte(text.front())) return std::ranges::find_if_not(text, is_word_byte) - text.begin();
  std::size_t end = text.npos;
  if (text.front() == '<') end = text.find_first_of("<> \t\r\n", 1);
  if (text.front() == '[') end = text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_/", 1);
  const bool is_marker = end != text.npos && end > 1 && text[end] == (text.front() == '<' ? '>' : ']') &&
                         text.substr(0, end).find(kProbe) == text.npos;
  return is_marker ? end + 1 : 1;
}

Term::Kind kind_of(std::string_view term) {
  if (term.starts_with(kProbedTool)) return Term::Kind::tool_name;
  const bool is_number = term.find_first_not_of("0123456789") == term.npos;
  return is_number || term.starts_with(kProbedId) ? Term::Kind::variable : Term::Kind::literal;
}

bool is_name_byte(char byte) { return is_word_byte(byte) || byte == '-' || byte == '.'; }

// Takes the usual bytes of a name, and more if that gives the name of a known tool.
bool take_name(Cursor& cursor, NameSlot& slot) {
  const std::size_t begin = cursor.position();
  const std::string_view usual = cursor.take_while(is_name_byte);
  slot.name = usual;
  cursor.move_to(begin);
  for (auto known = std::ranges::lower_bound(slot.known, usual, std::less<>());
       known != slot.known.end() && known->starts_with(usual); ++known) {
    if (known->size() > slot.name.size() && cursor.starts_with(*known)) slot.name = *known;
  }
  cursor.move_to(begin + slot.name.size());
  return !slot.name.empty();
}

bool take_term(const Term& term, Cursor& cursor, NameSlot& slot) {
  if (term.kind == Term::Kind::literal) return cursor.take(term.text);
  cursor.skip_blanks();
  return term.kind == Term::Kind::tool_name ? take_name(cursor, slot)
                                            : !cursor.take_while(is_name_byte).empty();
}

}  // namespace

Phrase::Phrase(std::string_view rendering) {
  while (true) {
    end_padding = rendering.substr(0, base::skip_blanks(rendering));
    rendering.remove_prefix(end_padding.size());
    if (rendering.empty()) return;
    const std::string_view term = rendering.substr(0, term_length(rendering));
    terms.push_back({kind_of(term), end_padding, std::string(term)});
    rendering.remove_prefix(term.size());
  }
}

std::string Phrase::text() const {
  std::string text;
  for (const Term& term : terms) text.append(term.padding).append(term.text);
  return text + end_padding;
}

Phrase Phrase::first(std::size_t count) const {
  Phrase part;
  part.terms = terms;
  part.terms.resize(std::min(count, size()));
  return part;
}

Phrase Phrase::from(std::size_t index) const {
  Phrase part = *this;
  part.terms.erase(part.terms.begin(),
                   part.terms.begin() + static_cast<std::ptrdiff_t>(std::min(index, size())));
  return part;
}

std::size_t Phrase::find(const Term& term) const {
  return std::find(terms.begin(), terms.end(), term) - terms.begin();
}

std::size_t common_prefix(const Phrase& a, const Phrase& b) {
  return std::mismatch(a.terms.begin(), a.terms.end(), b.terms.begin(), b.terms.end()).first -
         a.terms.begin();
}

std::size_t common_suffix(const Phrase& a, const Phrase& b) {
  return std::mismatch(a.terms.rbegin(), a.terms.rend(), b.terms.rbegin(), b.terms.rend()).first -
         a.terms.rbegin();
}

bool take_phrase(const Phrase& phrase, Cursor& cursor, NameSlot& slot) {
  const std::size_t before = cursor.position();
  if (std::ranges::all_of(phrase.terms, [&](const auto& term) { return take_term(term, cursor, slot); }))
    return true;
  cursor.move_to(before);
  return false;
}

bool take_phrase(const Phrase& phrase, Cursor& cursor) {
  NameSlot unused;
  return take_phrase(phrase, cursor, unused);
}

}  // namespace octavo::reply
