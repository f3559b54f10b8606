#include "text/reply/harmony.h"

#include <fmt/core.h>

namespace octavo::reply {

void add_harmony_forms(AnswerFormat& format) {
  if (format.thinking_start != "<|channel|>analysis<|message|>") return;
  format.asides = {Phrase("<|end|><|start|>assistant"), Phrase("<|channel|>commentary<|message|>"),
                   Phrase("<|channel|>final<|message|>"),
                   Phrase("<|channel|>final <|constrain|>json<|message|>"),
                   Phrase("<|channel|>final <|constrain|>JSON<|message|>")};
  format.thinks_after_text = true;
  if (!format.calls) return;
  std::vector<Phrase>& heads = format.calls->other_heads;
  const std::string recipient = fmt::format(" to=functions.{}1", kProbedTool);
  for (const char* channel : {"<|channel|>commentary", "<|channel|>analysis"}) {
    for (const char* type : {"", " json", " code", " <|constrain|>json"}) {
      heads.emplace_back(fmt::format("{}{}{}<|message|>", channel, recipient, type));
      heads.emplace_back(fmt::format("{}{}{}<|message|>", recipient, channel, type));
    }
    // A grammar goes on with the template's form from the recipient.
    heads.emplace_back(channel + format.calls->head.text());
  }
}

}  // namespace octavo::reply
