#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/json.h"
#include "text/reply/literal.h"
#include "text/reply/phrase.h"

// How a model marks its thinking and its tool calls in what it writes.
namespace octavo::reply {

// The phrases around each argument, as in <parameter=KEY>VALUE</parameter> or KEY='VALUE', .
struct ArgumentPhrases {
  Phrase before_key;
  Phrase before_string, before_other;  // Between the key and the value. Few templates tell the two apart.
  Phrase after_value;
};

struct CallFormat {
  enum class Kind {
    object,   // A call is one JSON object, as in {"name": "f", "arguments": {"a": 1}}.
    literal,  // The arguments follow the name as one value, as in f[ARGS]{"a": 1} or f(a=1).
    tagged,   // Each argument has markers of its own.
  };

  Kind kind = Kind::object;

  // A turn is `head` ARGUMENTS, then any number of `joint` ARGUMENTS, and then `tail`. The first two hold the
  // tool's name. `joint` is empty if a turn has only one call.
  Phrase head, joint, tail;
  std::size_t tail_before_end_token = 0;  // In terms.
  std::optional<Phrase> head_after_text;
  std::vector<Phrase> other_heads;  // The model may write these too, though its template does not.

  std::string name_key, arguments_key;       // Only for `object`.
  LiteralStyle style;                        // Only for `object` and `literal`.
  std::optional<ArgumentPhrases> arguments;  // Set unless the arguments are JSON.
  bool has_parentheses = false;              // They enclose a `literal` that is not JSON, in place of braces.
};

// What a chat template puts around the parts of an answer.
struct AnswerFormat {
  std::string thinking_start = "<think>";  // Empty if every prompt opens the thinking.
  std::string thinking_end = "</think>";
  std::string after_thinking = "\n\n";
  Phrase before_text, after_text;
  std::vector<Phrase> asides;      // Other phrases that may stand within the text, and are no part of it.
  bool thinks_after_text = false;  // Otherwise only the start of an answer can be thinking.
  std::optional<CallFormat> calls;
};

enum class Thinking {
  never,
  may_begin,  // The answer may start with the marker for it.
  begun,      // The prompt ends with that marker.
};

struct Tool {
  std::string name;
  formats::OrderedJson parameters;  // A JSON schema.
  bool strict = false;
};

// The markers and tools to recognise in one answer. Without tools, no calls are looked for.
struct Syntax {
  Thinking thinking = Thinking::never;
  AnswerFormat format;
  std::vector<Tool> tools;
};

}  // namespace octavo::reply
