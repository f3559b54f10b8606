#include "text/reply/parser.h"

#include <algorithm>
#include <utility>

#include "text/reply/calls.h"

namespace octavo::reply {
namespace {

constexpr std::string_view kThink = "<think>";
constexpr std::string_view kEndThink = "</think>";

std::size_t leading_blanks(std::string_view text) {
  return std::min(text.find_first_not_of(kBlank), text.size());
}

}  // namespace

Parser::Parser(const Syntax& syntax)
    : syntax_(syntax),
      state_(syntax.thinking == Thinking::begun       ? State::thinking
             : syntax.thinking == Thinking::may_begin ? State::start
                                                      : State::text),
      drops_blanks_(state_ == State::thinking) {}

std::vector<Part> Parser::push(std::string_view piece) {
  pending_ += piece;
  // Parsing a call restarts from its beginning, so it is retried only after a character that could end it.
  if (state_ == State::call && piece.find_first_of(">}") == piece.npos) return {};
  return advance(/*is_final=*/false);
}

std::vector<Part> Parser::finish() { return advance(/*is_final=*/true); }

std::vector<Part> Parser::advance(bool is_final) {
  for (bool state_changed = true; state_changed;) {
    if (drops_blanks_) pending_.erase(0, leading_blanks(pending_));
    if (pending_.empty()) break;
    drops_blanks_ = false;
    switch (state_) {
      case State::start:
        state_changed = read_start(is_final);
        break;
      case State::thinking:
        state_changed = read_thinking(is_final);
        break;
      case State::text:
        state_changed = read_text(is_final);
        break;
      case State::call:
        state_changed = read_tool_call(is_final);
        break;
    }
  }
  return std::exchange(parts_, {});
}

bool Parser::read_start(bool is_final) {
  const std::string_view rest = std::string_view(pending_).substr(leading_blanks(pending_));
  if (rest.starts_with(kThink)) {
    pending_.erase(0, leading_blanks(pending_) + kThink.size());
    drops_blanks_ = true;
    state_ = State::thinking;
  } else if (is_final || !kThink.starts_with(rest)) {
    state_ = State::text;
  }
  return state_ != State::start;
}

bool Parser::read_thinking(bool is_final) {
  if (!emit_until({kEndThink}, Part::Kind::reasoning, is_final)) return false;
  pending_.erase(0, leading_blanks(pending_) + kEndThink.size());
  drops_blanks_ = true;
  state_ = State::text;
  return true;
}

bool Parser::read_text(bool is_final) {
  constexpr Part::Kind kText = Part::Kind::text;
  bool found = false;
  switch (syntax_.format) {
    case CallFormat::none:
      emit(kText, pending_.size());
      break;
    case CallFormat::hermes:
      found = emit_until({"<tool_call>"}, kText, is_final);
      break;
    // Qwen3-Coder often omits the outer <tool_call> tag.
    case CallFormat::qwen_xml:
      found = emit_until({"<tool_call>", "<function="}, kText, is_final);
      break;
    case CallFormat::llama3:
      found = (!has_text_ && pending_[leading_blanks(pending_)] == '{') ||
              emit_until({"<|python_tag|>"}, kText, is_final);
      break;
  }
  if (found) state_ = State::call;
  return found;
}

bool Parser::read_tool_call(bool is_final) {
  CallReading reading = read_call(pending_, is_final, syntax_);
  if (reading.verdict == CallReading::Verdict::unfinished) return false;
  if (reading.verdict == CallReading::Verdict::call) {
    parts_.push_back({Part::Kind::call, "", std::move(reading.call)});
    pending_.erase(0, reading.length);
    drops_blanks_ = true;
    has_text_ = false;
  } else {
    emit(Part::Kind::text, leading_blanks(pending_) + 1);
  }
  state_ = State::text;
  return true;
}

bool Parser::emit_until(std::initializer_list<std::string_view> markers, Part::Kind kind, bool is_final) {
  const std::string_view text = pending_;
  std::size_t at = text.find('<');
  bool found = false;
  for (; at != text.npos; at = text.find('<', at + 1)) {
    const std::string_view rest = text.substr(at);
    found = std::ranges::any_of(markers, [&](std::string_view marker) { return rest.starts_with(marker); });
    if (found ||
        std::ranges::any_of(markers, [&](std::string_view marker) { return marker.starts_with(rest); }))
      break;
  }
  emit(kind, is_final && !found ? text.size() : text.substr(0, at).find_last_not_of(kBlank) + 1);
  return found;
}

void Parser::emit(Part::Kind kind, std::size_t length) {
  if (length == 0) return;
  if (parts_.empty() || parts_.back().kind != kind) parts_.push_back({kind});
  parts_.back().text.append(pending_, 0, length);
  pending_.erase(0, length);
  has_text_ |= kind == Part::Kind::text;
}

}  // namespace octavo::reply
