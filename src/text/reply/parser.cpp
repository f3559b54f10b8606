#include "text/reply/parser.h"

#include <utility>

#include "base/blanks.h"

namespace octavo::reply {
namespace {

using Place = CallReader::Place;

// An open call is read from its beginning each time. Waiting for it to grow by this fraction keeps the work
// linear.
constexpr std::size_t kGrowthDivisor = 256;

}  // namespace

Parser::Parser(const Syntax& syntax) : syntax_(syntax), drops_blanks_(syntax.thinking == Thinking::begun) {
  if (syntax.format.calls && !syntax.tools.empty()) calls_.emplace(syntax);
}

std::vector<Part> Parser::push(std::string_view piece) {
  pending_ += piece;
  if (pending_.size() < next_try_) return {};
  return advance(/*is_final=*/false);
}

std::vector<Part> Parser::finish() { return advance(/*is_final=*/true); }

std::vector<Part> Parser::advance(bool is_final) {
  for (bool got_further = true; got_further;) {
    if (drops_blanks_) pending_.erase(0, base::skip_blanks(pending_));
    if (pending_.empty()) break;
    drops_blanks_ = false;
    switch (state_) {
      case State::start:
        got_further = read_start(is_final);
        break;
      case State::thinking:
        got_further = read_thinking(is_final);
        break;
      case State::before_text:
        got_further = read_before_text(is_final);
        break;
      case State::text:
        got_further = read_text(is_final);
        break;
      case State::after_call:
        got_further = read_after_call(is_final);
        break;
    }
  }
  next_try_ = pending_.size() + pending_.size() / kGrowthDivisor;
  return std::exchange(parts_, {});
}

bool Parser::read_start(bool is_final) {
  Cursor cursor(pending_, is_final);
  const AnswerFormat& format = syntax_.format;
  State next = State::before_text;
  if (syntax_.thinking == Thinking::begun) {
    // A model may call a tool without thinking first.
    const bool is_call = calls_ && calls_->read(cursor, Place::text).is_open;
    if (is_call || !cursor.is_waiting()) state_ = is_call ? State::text : State::thinking;
    return state_ != State::start;
  }
  if (syntax_.thinking == Thinking::may_begin && !format.thinking_start.empty()) {
    if (cursor.take(format.thinking_start)) {
      next = State::thinking;
    } else {
      cursor.take(format.thinking_end);  // Some templates mark an answer without thinking in this way.
    }
  }
  return !cursor.is_waiting() && drop_marker(cursor.position(), next);
}

bool Parser::read_thinking(bool is_final) {
  const std::string& marker = syntax_.format.thinking_end;
  Cursor cursor(pending_, is_final);
  while (!cursor.is_at_end() && !cursor.starts_with(marker) && !cursor.is_waiting())
    cursor.move_to(cursor.position() + 1);
  const bool found = cursor.rest().starts_with(marker);
  if (!found && is_final) {
    emit(Part::Kind::reasoning, pending_.size());
    return false;
  }
  emit_text_before(cursor.position(), Part::Kind::reasoning);
  return found && drop_marker(pending_.find(marker) + marker.size(), State::before_text);
}

bool Parser::read_before_text(bool is_final) {
  Cursor cursor(pending_, is_final);
  take_phrase(syntax_.format.before_text, cursor);
  return !cursor.is_waiting() && drop_marker(cursor.position(), State::text);
}

bool Parser::read_text(bool is_final) {
  const Phrase& after_text = syntax_.format.after_text;
  const std::size_t first = base::skip_blanks(pending_);
  for (std::size_t at = first; at < pending_.size(); ++at) {
    if (base::is_blank(pending_[at])) continue;
    Cursor cursor(std::string_view(pending_).substr(at), is_final);
    const CallReading call =
        calls_ ? calls_->read(cursor, at == first && !has_text_ ? Place::start : Place::text) : CallReading();
    const auto takes = [&](const Phrase& phrase) { return !phrase.empty() && take_phrase(phrase, cursor); };
    const bool thinks =
        !call.is_open && syntax_.format.thinks_after_text && cursor.take(syntax_.format.thinking_start);
    const bool ends_text =
        !call.is_open && (thinks || takes(after_text) || std::ranges::any_of(syntax_.format.asides, takes));
    if (!call.is_open && !ends_text && !cursor.is_waiting()) continue;
    const std::size_t after = pending_.size() - at;
    emit_text_before(at);
    if (!call.is_open && cursor.is_waiting()) return false;
    pending_.erase(0, pending_.size() - after);
    if (call.is_open) return take_call(call, cursor);
    return drop_marker(cursor.position(), thinks ? State::thinking : State::text);
  }
  // White space is held back while a marker may follow it.
  if (is_final || (!calls_ && after_text.empty())) {
    emit(Part::Kind::text, pending_.size());
  } else {
    emit_text_before(pending_.size());
  }
  return false;
}

bool Parser::read_after_call(bool is_final) {
  const CallReader& calls = calls_.value();
  Cursor cursor(pending_, is_final);
  if (const CallReading call = calls.read(cursor, Place::after_call); call.is_open)
    return take_call(call, cursor);
  calls.skip_tail(cursor);
  if (cursor.is_waiting()) return false;
  drops_blanks_ = true;
  return drop_marker(cursor.position(), State::text);
}

// The call starts where `pending_` does.
bool Parser::take_call(const CallReading& call, const Cursor& cursor) {
  if (!sent_arguments_) parts_.push_back({Part::Kind::call, "", {.name = call.name}});
  const std::size_t sent = sent_arguments_.value_or(0);
  if (call.arguments.size() > sent) parts_.push_back({Part::Kind::arguments, call.arguments.substr(sent)});
  sent_arguments_ = std::max(sent, call.arguments.size());
  has_text_ = has_text_ && cursor.is_waiting();
  if (cursor.is_waiting()) return false;
  sent_arguments_.reset();
  return drop_marker(cursor.position(), call.is_whole ? State::after_call : State::text);
}

bool Parser::drop_marker(std::size_t length, State next) {
  pending_.erase(0, length);
  drops_blanks_ = drops_blanks_ || length > 0;
  state_ = next;
  return true;
}

// Leaves the white space right before `end` pending.
void Parser::emit_text_before(std::size_t end, Part::Kind kind) {
  emit(kind, std::string_view(pending_).substr(0, end).find_last_not_of(base::kBlank) + 1);
}

void Parser::emit(Part::Kind kind, std::size_t length) {
  if (length == 0) return;
  if (parts_.empty() || parts_.back().kind != kind) parts_.push_back({kind});
  parts_.back().text.append(pending_, 0, length);
  pending_.erase(0, length);
  has_text_ |= kind == Part::Kind::text;
}

}  // namespace octavo::reply
