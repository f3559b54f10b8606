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
  held_ += piece;
  // A long call is read again only where it may have ended.
  if (state_ == State::call && piece.find_first_of(">}") == piece.npos) return {};
  return advance(false);
}

std::vector<Part> Parser::finish() { return advance(true); }

std::vector<Part> Parser::advance(bool is_all) {
  for (bool goes_on = true; goes_on;) {
    if (drops_blanks_) held_.erase(0, leading_blanks(held_));
    if (held_.empty()) break;
    drops_blanks_ = false;
    switch (state_) {
      case State::start:
        goes_on = read_start(is_all);
        break;
      case State::thinking:
        goes_on = read_thinking(is_all);
        break;
      case State::text:
        goes_on = read_text(is_all);
        break;
      case State::call:
        goes_on = read_tool_call(is_all);
        break;
    }
  }
  return std::exchange(parts_, {});
}

bool Parser::read_start(bool is_all) {
  const std::string_view rest = std::string_view(held_).substr(leading_blanks(held_));
  if (rest.starts_with(kThink)) {
    held_.erase(0, leading_blanks(held_) + kThink.size());
    drops_blanks_ = true;
    state_ = State::thinking;
  } else if (is_all || !kThink.starts_with(rest)) {
    state_ = State::text;
  }
  return state_ != State::start;
}

bool Parser::read_thinking(bool is_all) {
  if (!give_until({kEndThink}, Part::Kind::reasoning, is_all)) return false;
  held_.erase(0, leading_blanks(held_) + kEndThink.size());
  drops_blanks_ = true;
  state_ = State::text;
  return true;
}

bool Parser::read_text(bool is_all) {
  constexpr Part::Kind kText = Part::Kind::text;
  bool found = false;
  switch (syntax_.format) {
    case CallFormat::none:
      give(kText, held_.size());
      break;
    case CallFormat::hermes:
      found = give_until({"<tool_call>"}, kText, is_all);
      break;
    // Qwen3-Coder often leaves the outer tag out.
    case CallFormat::qwen_xml:
      found = give_until({"<tool_call>", "<function="}, kText, is_all);
      break;
    case CallFormat::llama3:
      found = (!has_text_ && held_[leading_blanks(held_)] == '{') ||
              give_until({"<|python_tag|>"}, kText, is_all);
      break;
  }
  if (found) state_ = State::call;
  return found;
}

bool Parser::read_tool_call(bool is_all) {
  CallReading reading = read_call(held_, is_all, syntax_);
  if (reading.verdict == CallReading::Verdict::unfinished) return false;
  if (reading.verdict == CallReading::Verdict::call) {
    parts_.push_back({Part::Kind::call, "", std::move(reading.call)});
    held_.erase(0, reading.length);
    drops_blanks_ = true;
    has_text_ = false;
  } else {
    give(Part::Kind::text, leading_blanks(held_) + 1);
  }
  state_ = State::text;
  return true;
}

bool Parser::give_until(std::initializer_list<std::string_view> markers, Part::Kind kind, bool is_all) {
  const std::string_view text = held_;
  std::size_t at = text.find('<');
  bool found = false;
  for (; at != text.npos; at = text.find('<', at + 1)) {
    const std::string_view rest = text.substr(at);
    found = std::ranges::any_of(markers, [&](std::string_view marker) { return rest.starts_with(marker); });
    if (found ||
        std::ranges::any_of(markers, [&](std::string_view marker) { return marker.starts_with(rest); }))
      break;
  }
  give(kind, is_all && !found ? text.size() : text.substr(0, at).find_last_not_of(kBlank) + 1);
  return found;
}

void Parser::give(Part::Kind kind, std::size_t length) {
  if (length == 0) return;
  if (parts_.empty() || parts_.back().kind != kind) parts_.push_back({kind});
  parts_.back().text.append(held_, 0, length);
  held_.erase(0, length);
  has_text_ |= kind == Part::Kind::text;
}

}  // namespace octavo::reply
