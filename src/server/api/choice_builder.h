#pragma once

#include "server/api/custom_input.h"
#include "server/api/task.h"

namespace octavo::server::api {

// Collects the parser's parts of one answer. It gives each tool call an id, drops the calls that the request
// does not allow, and turns a custom tool's arguments into its free text.
class ChoiceBuilder {
 public:
  ChoiceBuilder(const Task& task, Choice& choice) : task_(task), choice_(choice) {}

  // Each returns the parts that a stream should send.
  std::vector<reply::Part> add(std::vector<reply::Part> parts);
  std::vector<reply::Part> finish(std::vector<reply::Part> parts);

 private:
  void take(reply::Part part);
  void open_call(ToolCall call);
  void add_arguments(const std::string& text);
  void close_call();
  void emit(const reply::Part& part);

  const Task& task_;
  Choice& choice_;
  std::optional<std::string> arguments_;  // Those of the open call, as the parser gave them.
  std::optional<CustomInput> custom_;     // Set while the open call is a custom tool's.
  std::vector<reply::Part> new_parts_;
};

}  // namespace octavo::server::api
