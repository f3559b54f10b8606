#include "text/reply/calls.h"

#include "base/blanks.h"
#include "text/reply/argument_value.h"

namespace octavo::reply {
namespace {

using Kind = CallFormat::Kind;

constexpr std::size_t kMaxKeyBytes = 256;

Phrase before_last_brace(const Phrase& phrase) {
  std::size_t end = phrase.size();
  while (end > 0 && phrase.terms[--end].text != "{") {
  }
  return phrase.first(end);
}

Phrase after_first_brace(const Phrase& phrase) { return phrase.from(phrase.find({.text = "}"}) + 1); }

// The text of a JSON string, or nothing for any other value.
std::optional<std::string> string_in(const std::string& json) {
  const formats::Json value = formats::Json::parse(json, nullptr, /*allow_exceptions=*/false);
  return value.is_string() ? std::optional(value.get<std::string>()) : std::nullopt;
}

// Some models put the arguments into a string, as OpenAI's API does.
bool read_arguments(Cursor& cursor, const LiteralStyle& style, std::string& arguments) {
  if (cursor.sees("{") || cursor.sees("(")) return read_literal(cursor, style, arguments);
  std::string json;
  if (!read_literal(cursor, style, json)) return false;
  const std::string text = json == "null" || json == "\"\"" ? "{}" : string_in(json).value_or("");
  Cursor inner(text, /*is_final=*/true);
  json.clear();
  if (!inner.sees("{") || !read_literal(inner, style, json)) return false;
  cursor.write(arguments, json);
  return true;
}

bool sees_phrase(const Phrase& phrase, Cursor& cursor) {
  const std::size_t before = cursor.position();
  const bool found = !phrase.empty() && take_phrase(phrase, cursor);
  cursor.move_to(before);
  return found;
}

// Its first terms, up to a marker or a word, which are enough to recognise it.
Phrase start_of(const Phrase& phrase) {
  const auto is_distinct = [](const Term& term) { return term.text.size() > 1; };
  return phrase.first(std::ranges::find_if(phrase.terms, is_distinct) - phrase.terms.begin() + 1);
}

}  // namespace

CallReader::CallReader(const Syntax& syntax)
    : syntax_(syntax), format_(syntax.format.calls.value()), tail_(format_.tail) {
  for (const Tool& tool : syntax.tools) names_.push_back(tool.name);
  std::ranges::sort(names_);
  add_openings(format_.head);
  if (format_.head_after_text) add_openings(*format_.head_after_text);
  for (const Phrase& head : format_.other_heads) openings_.push_back({head, /*needs_known_name=*/false});
  if (!format_.joint.empty()) joint_ = {format_.joint, openings_.front().needs_known_name};
  if (format_.kind != Kind::object) return;
  tail_ = after_first_brace(tail_);
  if (joint_) joint_->phrase = after_first_brace(before_last_brace(joint_->phrase));
  if (openings_.front().phrase.empty()) {
    // Llama 3 writes these, though its template does not.
    openings_.push_back({Phrase("<|python_tag|>"), true});
    joint_ = {Phrase(";"), true};
  }
}

// A model may leave out the outer markers, as Qwen3-Coder often does.
void CallReader::add_openings(const Phrase& head) {
  const Phrase whole = format_.kind == Kind::object ? before_last_brace(head) : head;
  const auto is_mark = [](const Term& term) { return term.is_marker() || term.text == "<"; };
  openings_.push_back({whole, whole.empty() || !is_mark(whole.terms.front())});
  const std::size_t name_at = whole.find({Term::Kind::tool_name});
  for (std::size_t index = 1; index < name_at; ++index) {
    if (is_mark(whole.terms[index])) openings_.push_back({whole.from(index), true});
  }
  if (name_at > 0 && name_at + 1 < whole.size() && whole.terms[name_at + 1].is_marker())
    openings_.push_back({whole.from(name_at), true});
}

const Tool* CallReader::find_tool(std::string_view name) const {
  const auto found = std::ranges::find(syntax_.tools, name, &Tool::name);
  return found == syntax_.tools.end() ? nullptr : &*found;
}

CallReading CallReader::read(Cursor& cursor, Place place) const {
  if (place == Place::after_call) return joint_ ? read_after(*joint_, cursor) : CallReading();
  for (const Opening& opening : openings_) {
    const bool is_unmarked =
        opening.phrase.empty() || opening.phrase.terms.front().kind != Term::Kind::literal;
    if (is_unmarked && place != Place::start) continue;
    if (CallReading call = read_after(opening, cursor); call.is_open) return call;
  }
  return {};
}

void CallReader::skip_tail(Cursor& cursor) const {
  // The model may have left out some of the terms.
  for (const Term& term : tail_.terms) {
    if (term.kind == Term::Kind::literal) cursor.take(term.text);
  }
}

CallReading CallReader::read_after(const Opening& opening, Cursor& cursor) const {
  const std::size_t begin = cursor.position();
  NameSlot slot{names_};
  CallReading call;
  if (!take_phrase(opening.phrase, cursor, slot)) return call;
  if (format_.kind == Kind::object) {
    read_object(cursor, opening.needs_known_name, call);
  } else if (!opening.needs_known_name || find_tool(slot.name) != nullptr) {
    call.name = std::move(slot.name);
    if (format_.kind == Kind::tagged) {
      read_tagged(cursor, call);
    } else if ((cursor.sees("{") || cursor.sees("(")) && !cursor.is_waiting()) {
      call.is_open = true;
      call.is_whole = read_literal(cursor, format_.style, call.arguments);
    }
  }
  if (!call.is_open) cursor.move_to(begin);
  return call;
}

// The members may come in any order. The arguments stream only if the name comes before them.
void CallReader::read_object(Cursor& cursor, bool needs_known_name, CallReading& call) const {
  if (!cursor.take("{")) return;
  bool has_arguments = false;
  while (!cursor.is_waiting()) {
    while (cursor.take(",")) {
    }
    const std::size_t member = cursor.position();
    std::string key_json, value;
    if (cursor.take("}")) break;
    if (!read_key(cursor, format_.style, key_json)) {
      cursor.move_to(member);
      if (has_arguments || cursor.sees(format_.style.end_marker)) break;
      return;
    }
    const std::string key = string_in(key_json).value_or("");
    if (!has_arguments && (key == format_.arguments_key || key == "arguments" || key == "parameters")) {
      const bool is_object = cursor.sees("{");
      call.is_open = is_object && !call.name.empty() && !cursor.is_waiting();
      has_arguments = read_arguments(cursor, format_.style, call.arguments);
      if (!has_arguments) return;
    } else if (!read_literal(cursor, format_.style, value)) {
      if (has_arguments) break;
      return;
    } else if (key == format_.name_key && call.name.empty()) {
      call.name = string_in(value).value_or("");
      if (call.name.empty() || (needs_known_name && find_tool(call.name) == nullptr)) return;
    }
  }
  if (cursor.is_waiting() || call.name.empty()) return;
  if (!has_arguments) call.arguments = "{}";
  call.is_open = call.is_whole = true;
}

// Takes an argument's key and the phrase before it, or nothing.
std::optional<std::string> CallReader::take_key(Cursor& cursor) const {
  const ArgumentPhrases& phrases = format_.arguments.value();
  const std::size_t before = cursor.position();
  if (take_phrase(phrases.before_key, cursor)) {
    const std::string_view rest = cursor.rest();
    const std::size_t end = rest.find(phrases.before_other.terms.front().text);
    if (end == rest.npos && rest.size() < 2 * kMaxKeyBytes) cursor.wait();
    if (end < kMaxKeyBytes) {
      cursor.move_to(cursor.position() + end);
      return std::string(rest.substr(0, end));
    }
  }
  cursor.move_to(before);
  return std::nullopt;
}

void CallReader::read_tagged(Cursor& cursor, CallReading& call) const {
  const Phrase tail_start = start_of(tail_);
  const auto is_at_last_argument = [&] { return sees_phrase(tail_start, cursor); };
  const bool is_call = sees_phrase(format_.arguments.value().before_key, cursor) || is_at_last_argument();
  if (!is_call || cursor.is_waiting()) return;
  call.is_open = true;
  call.arguments = "{";
  for (bool is_first = true; !cursor.is_waiting(); is_first = false) {
    const std::optional<std::string> key = take_key(cursor);
    if (!key) break;
    cursor.write(call.arguments, (is_first ? "\"" : ",\"") + escaped(*key) + "\":");
    if (!read_tagged_value(cursor, *key, call)) return;
  }
  // Without a closing marker, more arguments may have been cut off.
  const auto sees_marker = [&](const Term& term) { return term.is_marker() && cursor.sees(term.text); };
  call.is_whole = is_at_last_argument() || std::ranges::any_of(tail_.terms, sees_marker);
  if (call.is_whole) cursor.write(call.arguments, "}");
}

// A value ends at its closing marker. If the model has left that out, the value ends at the next argument, at
// the next call, or at the last tail of the answer.
bool CallReader::read_tagged_value(Cursor& cursor, const std::string& key, CallReading& call) const {
  const ArgumentPhrases& phrases = format_.arguments.value();
  const Tool* tool = find_tool(call.name);
  const ArgumentSchema schema(tool, key);
  const bool is_marked_string =
      phrases.before_string.terms != phrases.before_other.terms && take_phrase(phrases.before_string, cursor);
  if (!is_marked_string && !take_phrase(phrases.before_other, cursor)) return false;
  if (cursor.is_waiting()) return false;
  const bool is_padded = phrases.before_string.end_padding == "\n";
  const auto starts_argument = [&] {
    const std::size_t before = cursor.position();
    const std::optional<std::string> next = take_key(cursor);
    cursor.move_to(before);
    return next && *next != key && tool != nullptr && tool->parameters.contains("properties") &&
           tool->parameters["properties"].contains(*next);
  };

  const std::size_t begin = cursor.position();
  const Phrase tail_start = start_of(tail_);
  std::optional<std::size_t> at_tail;
  bool has_end = false;
  while (!has_end && !cursor.is_at_end()) {
    if (!base::is_blank(cursor.rest().front())) {
      has_end =
          sees_phrase(phrases.after_value, cursor) || starts_argument() || sees_phrase(format_.joint, cursor);
      if (!has_end && sees_phrase(tail_start, cursor) && !at_tail) at_tail = cursor.position();
    }
    if (cursor.is_waiting()) break;
    if (!has_end) cursor.move_to(cursor.position() + 1);
  }
  const bool is_undecided = cursor.is_waiting();
  if (at_tail && (is_undecided || !has_end)) cursor.move_to(*at_tail);
  has_end = !is_undecided && (has_end || at_tail);

  std::string_view text = cursor.since(begin);
  if (is_marked_string || schema.is_free_text()) {
    if (is_padded && text.starts_with('\n')) text.remove_prefix(1);
    if (is_padded && text.ends_with('\n')) text.remove_suffix(1);
    call.arguments +=
        '"' + escaped(text) + (has_end ? "\"" : "");  // This much is certain, even if the cursor waits.
  } else if (has_end) {
    call.arguments += schema.to_json(text, is_padded);
  }
  if (has_end) take_phrase(phrases.after_value, cursor);
  return has_end;
}

}  // namespace octavo::reply
