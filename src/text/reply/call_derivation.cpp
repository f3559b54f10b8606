#include "text/reply/call_derivation.h"

#include "text/reply/parser.h"

namespace octavo::reply {
namespace {

using Kind = CallFormat::Kind;

constexpr std::string_view kKey1 = "probe_key_1", kKey2 = "probe_key_2", kCountKey = "probe_count";
constexpr std::string_view kValue1 = "probe_value_1", kValue2 = "probe_value_2", kCount = "90210";
constexpr const char* kTwoStrings = R"({"probe_key_1": "probe_value_1", "probe_key_2": "probe_value_2"})";

// Splits a rendering at the first occurrence of each word in turn. It is empty if one is missing.
std::vector<std::string> split_at(std::string_view text, const std::vector<std::string_view>& words) {
  std::vector<std::string> parts;
  for (const std::string_view word : words) {
    const std::size_t at = text.find(word);
    if (at == text.npos) return {};
    parts.emplace_back(text.substr(0, at));
    text.remove_prefix(at + word.size());
  }
  parts.emplace_back(text);
  return parts;
}

Message calling(std::vector<ToolCall> calls, std::string_view text = {}) {
  return {.role = "assistant", .content = std::string(text), .tool_calls = std::move(calls)};
}

// The renderings of calls with two string arguments, cut at their keys and values.
struct Pieces {
  Phrase head;             // Up to the first key.
  Phrase after_key;        // Up to its value.
  Phrase after_count_key;  // The same, for a number.
  Phrase between;          // Up to the second key.
  Phrase joint;            // From a call's last value to the next call's first key.
  Phrase tail;             // After the last value.
  std::optional<Phrase> head_after_text;
};

std::optional<Pieces> cut_renderings(const Probe& probe, const AnswerFormat& answer,
                                     bool takes_several_calls) {
  const ToolCall first = probed_call(1, kTwoStrings);
  const auto one = split_at(probe.answer({calling({first})}), {kKey1, kValue1, kKey2, kValue2});
  const auto counted =
      split_at(probe.answer({calling({probed_call(1, R"({"probe_count": 90210})")})}), {kCountKey, kCount});
  if (one.empty() || counted.empty()) return std::nullopt;
  Pieces pieces{.head = after_empty_thinking(one[0], answer),
                .after_key = Phrase(one[1]),
                .after_count_key = Phrase(counted[1]),
                .between = Phrase(one[2]),
                .tail = Phrase(one[4])};
  if (const Phrase& opening = answer.before_text;
      !opening.empty() && common_prefix(pieces.head, opening) == opening.size())
    pieces.head = pieces.head.from(opening.size());
  if (takes_several_calls) {
    const auto two =
        split_at(probe.answer({calling({first, probed_call(2, kTwoStrings)})}), {kValue2, kKey1});
    if (!two.empty()) pieces.joint = Phrase(two[1]);
  }
  const auto with_text = split_at(probe.answer({calling({first}, kProbedText)}), {kProbedText, kKey1});
  if (!with_text.empty()) pieces.head_after_text = Phrase(with_text[1]);
  return pieces;
}

// Removes the terms that belong to the arguments: `opening` from each phrase before them, and `closing` from
// each phrase after them.
void set_phrases(const Pieces& pieces, std::size_t opening, std::size_t closing, CallFormat& format) {
  const auto before_arguments = [&](const Phrase& phrase) {
    const std::size_t size = phrase.size() - std::min(opening, phrase.size());
    Phrase part = phrase.first(size);
    if (format.kind != Kind::tagged && size < phrase.size()) part.end_padding = phrase.terms[size].padding;
    return part;
  };
  format.head = before_arguments(pieces.head);
  if (!pieces.joint.empty()) format.joint = before_arguments(pieces.joint).from(closing);
  format.tail = pieces.tail.from(closing);
  if (pieces.head_after_text) format.head_after_text = before_arguments(*pieces.head_after_text);
  if (format.head_after_text && format.head_after_text->terms == format.head.terms)
    format.head_after_text.reset();
}

// Whether the head ends with the members of an object, as in {"name": "NAME", "arguments": .
void find_object_keys(CallFormat& format) {
  const std::vector<Term>& terms = format.head.terms;
  const auto key_before = [&](std::size_t end) {  // The terms before `end` are "KEY": if it is not empty.
    const bool is_key = end >= 4 && terms[end - 1].text == ":" && terms[end - 2].text == "\"" &&
                        terms[end - 3].kind == Term::Kind::literal && terms[end - 4].text == "\"";
    return is_key ? terms[end - 3].text : "";
  };
  for (std::size_t index = 1; index < terms.size(); ++index) {
    if (terms[index].kind == Term::Kind::tool_name) format.name_key = key_before(index - 1);
  }
  format.arguments_key = key_before(terms.size());
  if (!format.name_key.empty() && !format.arguments_key.empty()) format.kind = Kind::object;
}

// The arguments are a literal if a bracket comes right before the first key, or before its quote.
bool derive_literal(const Pieces& pieces, CallFormat& format) {
  const std::vector<Term>& head = pieces.head.terms;
  const std::size_t opening = !head.empty() && head.back().text == "\"" ? 2 : 1;
  if (head.size() < opening || pieces.after_key.empty()) return false;
  const std::string& bracket = head[head.size() - opening].text;
  if (bracket != "{" && bracket != "(") return false;
  format.kind = Kind::literal;
  format.has_parentheses = bracket == "(";
  if (const Term& quote = pieces.after_key.terms.back(); quote.is_marker()) format.style.quote = quote.text;
  set_phrases(pieces, opening, /*closing=*/2, format);  // A quote and a bracket.
  if (opening == 2) {
    find_object_keys(format);
  } else {
    Phrase separator = pieces.between.from(1);
    format.arguments = {.before_other = pieces.after_count_key, .after_value = std::move(separator)};
  }
  return true;
}

bool derive_tagged(const Pieces& pieces, CallFormat& format) {
  const std::size_t opening = common_suffix(pieces.head, pieces.between);
  const std::size_t closing = pieces.between.size() - opening;
  if (opening == 0 || closing == 0 || pieces.after_count_key.empty()) return false;
  ArgumentPhrases phrases{.before_key = pieces.head.from(pieces.head.size() - opening),
                          .before_string = pieces.after_key,
                          .before_other = pieces.after_count_key,
                          .after_value = pieces.between.first(closing)};
  for (std::size_t index = 0; index < std::min(phrases.before_string.size(), phrases.before_other.size());
       ++index) {
    Term& term = phrases.before_other.terms[index];
    if (term != phrases.before_string.terms[index]) term.kind = Term::Kind::variable;
  }
  format.kind = Kind::tagged;
  format.arguments = std::move(phrases);
  set_phrases(pieces, opening, closing, format);
  return true;
}

// A turn with calls mostly ends as any other does. If it does not, its last marker is an end token of its
// own.
std::size_t count_before_end_token(const Phrase& tail, const TurnEnd& turn_end) {
  std::size_t size = tail.size() - common_suffix(tail, turn_end.phrase);
  if (turn_end.end_token) size = std::min(size, tail.find(*turn_end.end_token));
  const bool has_own_end =
      size == tail.size() && size > 0 && !turn_end.phrase.empty() && tail.terms.back().is_marker();
  return has_own_end ? size - 1 : size;
}

bool reads_back(const Probe& probe, const AnswerFormat& answer, const std::vector<ToolCall>& calls) {
  Syntax syntax{.thinking = Thinking::never, .format = answer};
  for (const ToolCall& call : calls) syntax.tools.push_back({call.name});
  Parser parser(syntax);
  std::vector<Part> parts = parser.push(after_empty_thinking(probe.answer({calling(calls)}), answer).text());
  for (Part& part : parser.finish()) parts.push_back(std::move(part));
  std::vector<ToolCall> read;
  for (const Part& part : parts) {
    if (part.kind == Part::Kind::call) read.push_back(part.call);
    if (part.kind == Part::Kind::arguments) read.back().arguments += part.text;
    if (part.kind == Part::Kind::text) return false;
  }
  return std::ranges::equal(calls, read, [](const ToolCall& given, const ToolCall& found) {
    return given.name == found.name &&
           formats::Json::parse(given.arguments) ==
               formats::Json::parse(found.arguments, nullptr, /*allow_exceptions=*/false);
  });
}

}  // namespace

Phrase after_empty_thinking(std::string_view rendering, const AnswerFormat& answer) {
  Cursor cursor(rendering, /*is_final=*/true);
  if (!answer.thinking_start.empty()) cursor.take(answer.thinking_start);
  cursor.take(answer.thinking_end);
  if (cursor.position() > 0) cursor.skip_blanks();
  return Phrase(cursor.rest());
}

TurnEnd::TurnEnd(const Probe& probe) {
  const Message answer{"assistant", std::string(kProbedText)};
  const auto last = split_at(probe.answer({answer}), {kProbedText});
  const auto earlier = split_at(probe.answer({answer, Message{"user", "Why?"}}), {kProbedText});
  if (last.empty() || earlier.empty()) return;
  phrase = Phrase(last[1]);
  // Some templates end a turn only when another follows it.
  const Phrase before_next(earlier[1]);
  for (const Term& term :
       before_next.first(std::max<std::size_t>(common_prefix(phrase, before_next), 1)).terms) {
    if (term.is_marker()) end_token = term;
  }
}

std::optional<CallFormat> derive_call_format(const Probe& probe, const AnswerFormat& answer,
                                             bool takes_several_calls) {
  const std::optional<Pieces> pieces = cut_renderings(probe, answer, takes_several_calls);
  CallFormat format;
  if (!pieces || !(derive_literal(*pieces, format) || derive_tagged(*pieces, format))) return std::nullopt;
  format.tail_before_end_token = count_before_end_token(format.tail, TurnEnd(probe));
  if (const auto marker = std::ranges::find_if(format.tail.terms, &Term::is_marker);
      marker != format.tail.terms.end())
    format.style.end_marker = marker->text;

  AnswerFormat with_calls = answer;
  with_calls.calls = format;
  const ToolCall varied = probed_call(
      1, R"({"probe_key_1": "a <b>, {c}", "probe_count": -12, "probe_more": {"a": [true, 0.5, "d"]}})");
  std::vector<ToolCall> calls{probed_call(2, "{}")};
  if (!format.joint.empty()) calls.push_back(varied);
  if (!reads_back(probe, with_calls, {varied}) || !reads_back(probe, with_calls, calls)) return std::nullopt;
  return format;
}

}  // namespace octavo::reply
