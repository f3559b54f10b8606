#include "text/reply/probe.h"

#include <fmt/core.h>

#include "octavo/error.h"

namespace octavo::reply {
namespace {

constexpr std::string_view kQuestion = "probe_question";

// A prompt that ends with more terms than this that a past answer lacks has instructions after the question.
constexpr std::size_t kLongestOpening = 20;

std::string probed_tool(int index) {
  return fmt::format(R"({{"type": "function", "function": {{"name": "{}{}", "description": "Probes.",
      "parameters": {{"type": "object", "required": ["probe_key_1"], "properties": {{
          "probe_key_1": {{"type": "string", "description": "A text."}},
          "probe_key_2": {{"type": "string", "description": "A text."}},
          "probe_count": {{"type": "integer", "description": "A count."}}}}}}}}}})",
                     kProbedTool, index);
}

}  // namespace

ToolCall probed_call(int index, std::string arguments) {
  return {fmt::format("{}{}", kProbedId, index), fmt::format("{}{}", kProbedTool, index),
          std::move(arguments)};
}

Probe::Probe(const Render& render, const TemplateFit& fit, bool has_tools)
    : render_(render), fit_(fit), has_tools_(has_tools), prompt_(after_question({}, /*opens_answer=*/true)) {}

std::string Probe::whole(std::vector<Message> after_question, bool opens_answer,
                         std::string variables) const {
  Chat chat{.messages = std::move(after_question),
            .template_variables = std::move(variables),
            .add_generation_prompt = opens_answer};
  chat.messages.insert(chat.messages.begin(), Message{"user", std::string(kQuestion)});
  if (has_tools_) chat.tools = {probed_tool(1), probed_tool(2)};
  try {
    fit_.apply(chat);
    return render_(chat);
  } catch (const Error&) {
    return {};
  }
}

std::string Probe::after_question(std::vector<Message> messages, bool opens_answer) const {
  const std::string text = whole(std::move(messages), opens_answer);
  const std::size_t at = text.rfind(kQuestion);
  return at == text.npos ? "" : text.substr(at + kQuestion.size());
}

std::string Probe::answer(std::vector<Message> messages) const {
  const Phrase turn(after_question(std::move(messages), /*opens_answer=*/false));
  std::size_t shared = common_prefix(turn, prompt_);
  if (prompt_.size() - shared > kLongestOpening) shared = turn.find(prompt_.terms.back()) + 1;
  std::string text = turn.from(shared).text();
  // The prompt has some of the white space too.
  if (shared == prompt_.size() && text.starts_with(prompt_.end_padding))
    text.erase(0, prompt_.end_padding.size());
  return text;
}

}  // namespace octavo::reply
