#pragma once

#include "chat/request.h"
#include "keywords.h"

namespace octavo::python {

// A prompt of any kind with its keywords, ready for the engine.
struct Question {
  // For a list of messages it splits the answer into thinking, text and calls. That needs no GIL.
  Reply read_answer(Generation answer) const;

  chat::Prompt prompt;
  bool is_chat = false;
  bool parallel_calls = true;
  std::vector<Message> history;
};

// `format` is asked only for a list of messages.
Question to_question(nb::handle prompt, Keywords& keywords, const Tokenizer& tokenizer,
                     const std::function<std::shared_ptr<const chat::Format>()>& format);

}  // namespace octavo::python
