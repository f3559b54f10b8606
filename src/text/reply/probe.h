#pragma once

#include "text/reply/phrase.h"
#include "text/reply/template_fit.h"

namespace octavo::reply {

inline constexpr std::string_view kProbedText = "probe_text";
inline constexpr std::string_view kProbedThought = "probe_thought";

// A call of the probe's tool number `index`, which is 1 or 2. Their arguments are the strings probe_key_1 and
// probe_key_2, and the integer probe_count.
ToolCall probed_call(int index, std::string arguments);

// Renders small chats to see how a template writes them. A chat that the template refuses gives an empty
// text.
class Probe {
 public:
  // `render` must outlive it.
  Probe(const Render& render, const TemplateFit& fit, bool has_tools);

  std::string whole(std::vector<Message> after_question, bool opens_answer, std::string variables = {}) const;

  // What a model would write to give these messages as its answer to the question.
  std::string answer(std::vector<Message> messages) const;

 private:
  std::string after_question(std::vector<Message> messages, bool opens_answer) const;

  const Render& render_;
  TemplateFit fit_;
  bool has_tools_;
  Phrase prompt_;  // Its part after the question.
};

}  // namespace octavo::reply
