#include "server/event_stream.h"

#include <fmt/core.h>

#include <utility>

#include "formats/exact_json.h"

namespace octavo::server {

void EventStream::write(std::vector<Json> events) {
  if (!std::exchange(is_open_, true))
    events.insert(events.begin(), protocol_.opening.begin(), protocol_.opening.end());
  std::string text;
  for (Json& event : events) {
    if (protocol_.is_json_lines) {
      text += formats::dump_exact_json(event) + "\n";
      continue;
    }
    if (protocol_.has_sequence_numbers) event["sequence_number"] = sequence_number_++;
    if (event.contains("type")) text += fmt::format("event: {}\n", event["type"].get<std::string>());
    text += fmt::format("data: {}\n\n",
                        event.is_string() ? event.get<std::string>() : formats::dump_exact_json(event));
  }
  if (!text.empty()) responder_->write(std::move(text));
}

void EventStream::send(std::vector<Json> events) {
  const std::lock_guard guard(mutex_);
  write(std::move(events));
}

void EventStream::send_keep_alive() {
  const std::lock_guard guard(mutex_);
  if (has_ended_) return;
  if (!protocol_.keep_alive.is_null()) return write(std::vector<Json>(1, protocol_.keep_alive));
  write({});
  responder_->write(": keep-alive\n\n");
}

void EventStream::end(std::vector<Json> events) {
  const std::lock_guard guard(mutex_);
  has_ended_ = true;
  write(std::move(events));
  responder_->end_stream();
}

bool EventStream::fail(const Refusal& refusal, const Json& body) {
  const std::lock_guard guard(mutex_);
  has_ended_ = true;
  if (!is_open_) return false;
  write(protocol_.failure ? protocol_.failure(refusal) : std::vector<Json>(1, body));
  responder_->end_stream();
  return true;
}

}  // namespace octavo::server
