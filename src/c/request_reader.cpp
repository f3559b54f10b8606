#include "c/request_reader.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/nearest.h"
#include "base/text_file.h"
#include "options/request.h"

namespace octavo::c {
namespace {

std::vector<std::pair<std::string_view, std::string_view>> list_of(const octavo_setting* settings) {
  std::vector<std::pair<std::string_view, std::string_view>> list;
  for (; settings != nullptr && settings->key != nullptr; ++settings)
    list.emplace_back(settings->key, &required(settings->value, settings->key));
  return list;
}

std::stop_token token_of(const octavo_cancel* cancel) {
  return cancel == nullptr ? std::stop_token() : cancel->source.get_token();
}

[[noreturn]] void refuse_setting(std::string_view key, std::string_view text, std::string_view expected) {
  fail(ErrorKind::invalid_argument, "{} is '{}', but must be {}", key, base::printable(text), expected);
}

template <class Number>
void parse_number(std::string_view key, std::string_view text, Number& target, std::string_view expected) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), target);
  if (error != std::errc() || end != text.data() + text.size()) refuse_setting(key, text, expected);
}

template <class Value>
void parse_choice(std::string_view key, std::string_view text, std::optional<Value> value, Value& target,
                  std::string_view expected) {
  if (!value) refuse_setting(key, text, expected);
  target = *value;
}

}  // namespace

Options to_load_options(const octavo_load_options* given) {
  const octavo_load_options own = read_struct(given);
  Options options;
  for (const auto& [key, value] : list_of(own.settings)) options.values[std::string(key)] = value;
  for (const auto& [name, path] : list_of(own.adapters)) options.adapters[std::string(name)] = path;
  options.cancel = token_of(own.cancel);
  if (own.on_warning != nullptr)
    options.on_warning = [own](const std::string& text) { own.on_warning(own.user, text.c_str()); };
  if (own.on_progress != nullptr) {
    options::report_load_progress(options, [own](const char* stage, std::uint64_t done, std::uint64_t total) {
      own.on_progress(own.user, stage, done, total);
    });
  }
  return options;
}

void parse_setting(std::string_view key, std::string_view text, int& target) {
  parse_number(key, text, target, "a whole number");
}

void parse_setting(std::string_view key, std::string_view text, float& target) {
  parse_number(key, text, target, "a number");
}

void parse_setting(std::string_view key, std::string_view text, std::uint64_t& target) {
  parse_number(key, text, target, "a whole number that is not negative");
}

void parse_setting(std::string_view key, std::string_view text, bool& target) {
  if (text != "true" && text != "false") refuse_setting(key, text, "true or false");
  target = text == "true";
}

void parse_setting(std::string_view /*key*/, std::string_view text, std::string& target) { target = text; }

void parse_setting(std::string_view key, std::string_view text, Retention& target) {
  parse_choice(key, text, options::retention_named(text), target, "disk, memory or none");
}

void parse_setting(std::string_view key, std::string_view text, ToolChoice& target) {
  parse_choice(key, text, options::tool_choice_named(text), target, "auto, none or required");
}

void parse_setting(std::string_view key, std::string_view text, BeamOptions::Stopping& target) {
  parse_choice(key, text, options::early_stopping_named(text), target, "true, false or never");
}

void parse_setting(std::string_view key, std::string_view text, std::map<Token, float>& target) {
  const std::size_t equals = text.find('=');
  if (equals == text.npos) refuse_setting(key, text, "as TOKEN=BIAS");
  Token token = 0;
  parse_setting(key, text.substr(0, equals), token);
  parse_setting(key, text.substr(equals + 1), target[token]);
}

RequestReader::RequestReader(const octavo_request* given)
    : request_(read_struct(given)), settings_(list_of(request_.settings)) {}

std::stop_token RequestReader::cancel() const { return token_of(request_.cancel); }

std::function<void(int, int)> RequestReader::take_on_progress(const char* stage) {
  const octavo_on_progress callback = std::exchange(request_.on_progress, nullptr);
  if (callback == nullptr) return {};
  return [callback, stage, user = request_.user](int done, int total) { callback(user, stage, done, total); };
}

std::function<void(const ChatEvent&)> RequestReader::take_on_event() {
  const auto callback = std::exchange(request_.on_event, nullptr);
  if (callback == nullptr) return {};
  static_assert(static_cast<int>(ChatEvent::Kind::tool_call) == OCTAVO_EVENT_TOOL_CALL);
  return [callback, user = request_.user, text = std::string()](const ChatEvent& event) mutable {
    text = event.text;  // The copy ends with a NUL.
    octavo_tool_call call{};
    if (event.call != nullptr)
      call = {event.call->id.c_str(), event.call->name.c_str(), event.call->arguments.c_str()};
    const octavo_event own{static_cast<octavo_event_kind>(event.kind), text.c_str(), text.size(),
                           event.call != nullptr ? &call : nullptr};
    callback(user, &own);
  };
}

GenerateOptions RequestReader::generate_options(Events events) {
  GenerateOptions options;
  options::for_each_named_field(options, [&](std::string_view key, auto& field) { read(key, field); });
  read("json_schema", options.json_schema);
  options.cancel = cancel();
  options.on_prefill = take_on_progress("prefill");
  if (events == Events::text && request_.on_event != nullptr) {
    options.on_piece = [on_event = take_on_event()](const Piece& piece) {
      if (!piece.text.empty()) on_event({.text = piece.text});
    };
  }
  refuse_unread();
  return options;
}

void RequestReader::refuse_unread() const {
  for (const auto& [key, text] : settings_) {
    if (std::ranges::count(known_keys_, key) > 0) continue;
    fail(ErrorKind::invalid_argument, "this call has no setting '{}'; {}", base::printable(key),
         base::suggestion(key, known_keys_, "docs/c.md lists them"));
  }
  if (request_.on_event != nullptr || request_.on_progress != nullptr) {
    fail(ErrorKind::invalid_argument, "this call takes no {}; make it NULL",
         request_.on_event != nullptr ? "on_event" : "on_progress");
  }
}

}  // namespace octavo::c
