#include <cstdlib>

#include "fuzz/fuzzing.h"
#include "text/reply/outline.h"

// The first byte chooses the syntax. The outcome must not depend on how the rest is split into pieces.
void fuzz(std::string_view input) {
  using namespace octavo::reply;
  using octavo::testing::format_named;
  static const std::array kFormats{AnswerFormat(), format_named(NamedFormat::hermes),
                                   format_named(NamedFormat::qwen_xml), format_named(NamedFormat::llama3)};
  if (input.empty()) return;
  const unsigned choice = static_cast<unsigned char>(input[0]);
  const Syntax syntax{static_cast<Thinking>(choice % 3),
                      kFormats.at(choice / 3 % kFormats.size()),
                      {{"f", {{"properties", {{"a", {{"type", "string"}}}}}}}}};
  input.remove_prefix(1);
  if (octavo::testing::outline(syntax, input, input.size(), 1) !=
      octavo::testing::outline(syntax, input, 0, 1))
    std::abort();
}
