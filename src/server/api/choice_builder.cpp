#include "server/api/choice_builder.h"

#include <utility>

#include "formats/json_object.h"

namespace octavo::server::api {
namespace {

// Adds `part` to the last of `parts` if it continues that one.
void append_part(std::vector<reply::Part>& parts, const reply::Part& part) {
  using Kind = reply::Part::Kind;
  if (!parts.empty() && parts.back().kind == Kind::call && part.kind == Kind::arguments) {
    parts.back().call.arguments += part.text;
  } else if (!parts.empty() && parts.back().kind == part.kind && part.kind != Kind::call) {
    parts.back().text += part.text;
  } else {
    parts.push_back(part);
  }
}

}  // namespace

std::vector<reply::Part> ChoiceBuilder::add(std::vector<reply::Part> parts) {
  for (reply::Part& part : parts) take(std::move(part));
  return std::exchange(new_parts_, {});
}

std::vector<reply::Part> ChoiceBuilder::finish(std::vector<reply::Part> parts) {
  for (reply::Part& part : parts) take(std::move(part));
  choice_.ends_inside_call = arguments_ && !formats::parse_json_object(*arguments_);
  close_call();
  return std::exchange(new_parts_, {});
}

void ChoiceBuilder::take(reply::Part part) {
  if (part.kind == reply::Part::Kind::arguments) return add_arguments(part.text);
  close_call();
  if (part.kind != reply::Part::Kind::call) return emit(part);
  if (!task_.one_call || !choice_.has_calls) open_call(std::move(part.call));
}

void ChoiceBuilder::open_call(ToolCall call) {
  choice_.has_calls = true;
  arguments_.emplace();
  if (task_.client_tools(call.name).is_custom) custom_.emplace();
  emit({reply::Part::Kind::call, "", {make_id("call_"), std::move(call.name)}});
  add_arguments(call.arguments);
}

void ChoiceBuilder::add_arguments(const std::string& text) {
  if (!arguments_) return;  // The call was dropped.
  *arguments_ += text;
  emit({reply::Part::Kind::arguments, custom_ ? custom_->new_text(*arguments_) : text});
}

void ChoiceBuilder::close_call() {
  if (custom_ && arguments_) emit({reply::Part::Kind::arguments, custom_->last_text(*arguments_)});
  custom_.reset();
  arguments_.reset();
}

void ChoiceBuilder::emit(const reply::Part& part) {
  if (part.kind != reply::Part::Kind::call && part.text.empty()) return;
  append_part(choice_.parts, part);
  append_part(new_parts_, part);
}

}  // namespace octavo::server::api
