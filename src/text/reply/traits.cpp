#include "text/reply/traits.h"

#include "base/blanks.h"
#include "base/unicode.h"
#include "text/reply/call_derivation.h"
#include "text/reply/harmony.h"

namespace octavo::reply {
namespace {

using ToolsPlace = TemplateFit::ToolsPlace;

bool has(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

std::string render_calls(const Render& render, const TemplateFit& fit, const std::vector<ToolCall>& calls) {
  std::vector<Message> messages{{.role = "assistant", .tool_calls = calls}};
  for (const ToolCall& call : calls)
    messages.push_back({.role = "tool", .content = "Done", .tool_call_id = call.id, .name = call.name});
  return Probe(render, fit, /*has_tools=*/true).whole(messages, /*opens_answer=*/true);
}

// Finds the least that must be done to a message for the template to write its calls. Returns false if
// nothing helps.
bool fit_calls(const Render& render, TemplateFit& fit) {
  const ToolCall first = probed_call(1, R"({"probe_key_1": "probe_value_1"})");
  const auto shows = [&](const TemplateFit& tried, const std::vector<ToolCall>& calls,
                         std::string_view value) { return has(render_calls(render, tried, calls), value); };
  for (const auto remedy : std::initializer_list<bool TemplateFit::*>{
           nullptr, &TemplateFit::needs_reasoning, &TemplateFit::needs_arguments_as_text}) {
    TemplateFit tried = fit;
    if (remedy != nullptr) tried.*remedy = true;
    if (!shows(tried, {first}, "probe_value_1")) continue;
    tried.needs_short_ids =
        !shows(tried, {{"call_with_a_long_id", first.name, first.arguments}}, "probe_value_1");
    tried.takes_several_calls =
        shows(tried, {first, probed_call(2, R"({"probe_key_1": "probe_value_2"})")}, "probe_value_2");
    fit = tried;
    return true;
  }
  return false;
}

// Returns the prompt that shows the tools, or nothing if the template has no place for them.
std::optional<std::string> fit_tools(const Render& render, TemplateFit& fit) {
  for (const ToolsPlace place : {ToolsPlace::tools, ToolsPlace::xml_tools, ToolsPlace::system_field}) {
    std::string prompt =
        Probe(render, {.tools_place = place}, /*has_tools=*/true).whole({}, /*opens_answer=*/true);
    if (!has(prompt, kProbedTool)) continue;
    fit.tools_place = place;
    return prompt;
  }
  return std::nullopt;
}

// The format that a prompt asks for in words.
std::optional<NamedFormat> described_format(std::string_view prompt) {
  if (has(prompt, "List of tools: ")) return NamedFormat::lfm;  // Its first templates say no more than this.
  if (!has(prompt, "<tool_call>")) return std::nullopt;
  if (has(prompt, "<function=") && has(prompt, "<parameter=")) return NamedFormat::qwen_xml;
  return has(prompt, "arguments") ? std::optional(NamedFormat::hermes) : std::nullopt;
}

std::optional<CallFormat> named_call_format(NamedFormat named) {
  const Render plain = [](const Chat& chat) {
    std::string text;
    for (const Message& message : chat.messages) text += message.content + "<end>";
    return text;
  };
  return derive_call_format(Probe(plain, {.writes_calls_as = named}, /*has_tools=*/true), {},
                            named != NamedFormat::llama3);
}

// Returns whether the template shows an answer's thinking.
bool derive_thinking(const Probe& probe, AnswerFormat& format) {
  const Message thoughtful{"assistant", std::string(kProbedText), std::string(kProbedThought)};
  const auto around_thought = [](const std::string& text) -> std::optional<std::pair<Phrase, Phrase>> {
    const std::size_t thought = text.rfind(kProbedThought), answer = text.rfind(kProbedText);
    if (answer == text.npos || thought > answer) return std::nullopt;
    const std::size_t after = thought + kProbedThought.size();
    return std::pair(Phrase(text.substr(0, thought)), Phrase(text.substr(after, answer - after)));
  };
  const auto whole = around_thought(probe.whole({thoughtful}, /*opens_answer=*/false));
  const auto own = around_thought(probe.answer({thoughtful}));
  if (!whole || !own || whole->first.empty() || whole->second.empty()) return false;
  const auto& [before, after] = *own;
  if (const Term& start = whole->first.terms.back();
      start.is_marker() && has(base::ascii_lower(start.text), "think") &&
      has(base::ascii_lower(after.terms.front().text), "think")) {
    format.thinking_start = start.text;
    format.thinking_end = after.terms.front().text;
    format.after_thinking = after.size() > 1 ? after.terms[1].padding : after.end_padding;
    return true;
  }
  // The thinking and the text are blocks, each with a heading of several markers.
  const std::string plain = probe.answer({Message{"assistant", std::string(kProbedText)}});
  const std::size_t heading = common_suffix(after, Phrase(plain.substr(0, plain.find(kProbedText))));
  format.thinking_start = base::trimmed(before.text());
  format.thinking_end =
      base::trimmed(after.first(after.size() - (heading < after.size() ? heading : 0)).text());
  format.after_thinking = heading == 0 || heading == after.size() ? after.end_padding : "";
  return true;
}

// Gemma 4's template shows only the thinking before a call.
bool derive_thinking_before_call(const Probe& probe, AnswerFormat& format) {
  const Message calling{"assistant", "", std::string(kProbedThought), {probed_call(1, "{}")}};
  const std::string text = probe.whole({calling}, /*opens_answer=*/false);
  const std::size_t thought = text.rfind(kProbedThought), start = text.rfind('<', thought);
  if (thought == text.npos || start == text.npos) return false;
  const std::string opening = base::trimmed(text.substr(start, thought - start));
  const Phrase after(text.substr(thought + kProbedThought.size()));
  if (!has(opening, "thought") || after.empty() || !after.terms.front().is_marker()) return false;
  format.thinking_start = opening;
  format.thinking_end = after.terms.front().text;
  format.after_thinking = "";
  return true;
}

void derive_text_phrases(const Probe& probe, AnswerFormat& format) {
  const std::string plain = probe.answer({Message{"assistant", std::string(kProbedText)}});
  if (!has(plain, kProbedText)) return;
  format.before_text = after_empty_thinking(plain.substr(0, plain.find(kProbedText)), format);
  const TurnEnd end(probe);
  if (end.end_token) format.after_text = end.phrase.first(end.phrase.find(*end.end_token));
  if (std::ranges::none_of(format.after_text.terms, &Term::is_marker)) format.after_text = {};
}

}  // namespace

TemplateTraits probe_template(const Render& render, std::optional<NamedFormat> named) {
  TemplateTraits traits;
  TemplateFit& fit = traits.fit;
  const std::optional<std::string> tools_prompt = fit_tools(render, fit);
  const bool writes_calls = fit_calls(render, fit);
  if (!tools_prompt && writes_calls) fit.tools_place = ToolsPlace::system_content;
  traits.shows_tools = tools_prompt || writes_calls;

  const Probe probe(render, fit, traits.shows_tools);
  traits.thinks =
      derive_thinking(probe, traits.format) || derive_thinking_before_call(probe, traits.format) ||
      has(probe.whole({}, true) + probe.whole({}, true, R"({"enable_thinking": false})"), "<think>");
  derive_text_phrases(probe, traits.format);

  // A template may ask for a format in words, and write past calls in another way or not at all.
  const Message calling{.role = "assistant", .tool_calls = {probed_call(1, "{}")}};
  if (!named && !has(probe.answer({calling}), "<tool_call"))
    named = described_format(tools_prompt.value_or(""));
  if (!writes_calls) fit.writes_calls_as = named;
  if (named) {
    traits.format.calls = named_call_format(*named);
  } else if (writes_calls) {
    traits.format.calls = derive_call_format(probe, traits.format, fit.takes_several_calls);
  }
  if (!traits.format.calls) traits.unread_call = base::trimmed(probe.answer({calling}));
  add_harmony_forms(traits.format);
  return traits;
}

Thinking TemplateTraits::thinking_after(std::string_view prompt) const {
  const std::string end = base::trimmed(prompt);
  if (!thinks || end.ends_with(format.thinking_end))
    return end.ends_with("<think>") ? Thinking::begun : Thinking::never;
  return end.ends_with(format.thinking_start) ? Thinking::begun : Thinking::may_begin;
}

std::vector<std::string> TemplateTraits::markers(bool with_calls) const {
  std::vector<std::string> texts{format.thinking_start, format.thinking_end, format.before_text.text(),
                                 format.after_text.text()};
  for (const Phrase& aside : format.asides) texts.push_back(aside.text());
  if (const std::optional<CallFormat>& calls = format.calls; calls && with_calls) {
    texts.insert(texts.end(), {calls->head.text(), calls->joint.text(), calls->tail.text(),
                               calls->style.quote, calls->head_after_text.value_or(Phrase()).text()});
    for (const Phrase& head : calls->other_heads) texts.push_back(head.text());
    if (const std::optional<ArgumentPhrases>& around = calls->arguments)
      texts.push_back(around->before_key.text() + around->before_string.text() + around->after_value.text());
  }
  return texts;
}

}  // namespace octavo::reply
