// Reads a request's tools into a ChatRequest.

#include <fmt/core.h>

#include <algorithm>

#include "formats/exact_json.h"
#include "server/api/chat_request.h"
#include "server/api/custom_input.h"

namespace octavo::server::api {
namespace {

constexpr std::size_t kMaxTools = 1024;
constexpr std::size_t kMaxToolNameBytes = 256;

Json function_json(const Field& spec, const ToolGroup& group, Json parameters) {
  std::string description = spec.required()["description"].string_or("");
  if (!group.description.empty())
    description += fmt::format("\n\nAbout {}: {}", group.name, group.description);
  return {{"name", group.qualify(spec["name"].string())},
          {"description", std::move(description)},
          {"parameters", std::move(parameters)}};
}

// Chat completions nest details one level deeper than the Responses API does, and both forms are accepted.
Field details(const Field& field, const std::string& key) { return field[key] ? field[key] : field; }

void allow_chosen_tool(const Field& choice, ChatRequest& conversation) {
  const Field tool = details(choice, choice["type"].is("custom") ? "custom" : "function");
  conversation.allow_tool(tool["name"], {tool["namespace"].string_or("")});
}

}  // namespace

// Codex puts its own tools in "functions", and its instructions call them by their bare names.
std::string ToolGroup::qualify(const std::string& tool) const {
  if (name.empty() || name == "functions") return tool;
  return name + (name.ends_with("__") ? "" : "__") + tool;
}

void ChatRequest::add_function(const Field& spec, const ToolGroup& group, Json function, bool is_strict,
                               const Json* shown) {
  const std::string name = function["name"];
  if (spec["name"].is("") || name.size() > kMaxToolNameBytes || name.find_first_of("<>\n") != name.npos)
    spec["name"].refuse(fmt::format("must have 1 to {} bytes, and no <, > or line break", kMaxToolNameBytes));
  if (std::ranges::count(tools, name, &reply::Tool::name) > 0)
    spec["name"].refuse("is that of an earlier tool");
  if (tools.size() == kMaxTools) spec.refuse(fmt::format("is past the limit of {} tools", kMaxTools));
  // Every tool is shown from the start, and arguments always stream.
  spec.accept_unused({"type", "cache_control", "defer_loading", "eager_input_streaming"});
  tools.push_back({name, function["parameters"], is_strict});
  tools.back().parameters.emplace("type", "object");
  chat.tools.push_back(formats::dump_exact_json(
      shown != nullptr ? *shown : Json{{"type", "function"}, {"function", std::move(function)}}));
  if (!group.name.empty()) client_tools[name] = {.name = spec["name"].string(), .group = group.name};
}

void ChatRequest::add_tool(const Field& spec, const Field& parameters, const Json* shown,
                           const ToolGroup& group) {
  Json function = function_json(
      spec, group,
      parameters ? parameters.object() : Json{{"type", "object"}, {"properties", Json::object()}});
  if (shown != nullptr) {
    spec.accept_all();
  } else if (const Field examples = spec["input_examples"]; !examples.is_blank()) {
    function["description"].get_ref<std::string&>() +=
        "\n\nExamples: " + formats::dump_exact_json(examples.json());
  }
  add_function(spec, group, std::move(function), spec["strict"].boolean_or(false), shown);
}

// A regular expression is enforced as the argument's pattern. A Lark grammar is only shown to the model:
// refusing it would shut out Codex, whose tool for editing files has one and checks its input itself.
void ChatRequest::add_custom_tool(const Field& spec, Body& body, const ToolGroup& group) {
  Json input{{"type", "string"}, {"description", "The tool's whole input, as plain text."}};
  const Field format = spec.required()["format"];
  if (format && format["type"].one_of({"text", "grammar"}) == "grammar") {
    const Field grammar = details(format, "grammar");
    const std::string& definition = grammar["definition"].string();
    if (grammar["syntax"].one_of({"lark", "regex"}) == "regex") {
      input["pattern"] = fmt::format("^(?:{})$", definition);
    } else {
      input["description"] =
          "The tool's whole input, as plain text that follows this Lark grammar:\n" + definition;
      body.note_changed("lark_grammar_not_enforced");
    }
  }
  const bool has_pattern = input.contains("pattern");
  Json parameters{{"type", "object"}, {"required", Json::array({CustomInput::kKey})}};
  parameters["properties"][CustomInput::kKey] = std::move(input);
  add_function(spec, group, function_json(spec, group, std::move(parameters)), has_pattern, nullptr);
  client_tools[tools.back().name] = {.name = spec["name"].string(), .group = group.name, .is_custom = true};
}

void ChatRequest::allow_tool(const Field& name, const ToolGroup& group) {
  std::string qualified = group.qualify(name.string());
  if (std::ranges::count(tools, qualified, &reply::Tool::name) == 0) name.refuse("names none of the tools");
  allowed_tools.push_back(std::move(qualified));
}

std::string custom_arguments(const Field& input) {
  return Json{{CustomInput::kKey, input.string_or("")}}.dump();
}

void read_tool_choice(const Field& choice, ChatRequest& conversation) {
  if (!choice) return;
  if (choice.is_string()) {
    const std::string& mode = choice.one_of({"auto", "none", "required"});
    conversation.tool_choice = mode == "auto"   ? ToolChoice::automatic
                               : mode == "none" ? ToolChoice::none
                                                : ToolChoice::required;
  } else if (choice["type"].one_of({"function", "custom", "allowed_tools"}) != "allowed_tools") {
    conversation.tool_choice = ToolChoice::required;
    conversation.parallel_calls = false;
    allow_chosen_tool(choice, conversation);
  } else {
    const Field allowed = details(choice, "allowed_tools");
    if (allowed["mode"].one_of({"auto", "required"}) == "required")
      conversation.tool_choice = ToolChoice::required;
    if (allowed["tools"].is_blank())
      allowed["tools"].refuse("is empty; name a tool, or set tool_choice to none");
    for (const Field& tool : allowed["tools"].items()) allow_chosen_tool(tool, conversation);
  }
}

}  // namespace octavo::server::api
