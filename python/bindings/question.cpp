#include "question.h"

#include "chat/reply_reader.h"
#include "stream.h"

namespace octavo::python {

Reply Question::read_answer(Generation answer) const {
  if (!is_chat) return reply_of(std::move(answer));
  return chat::ReplyReader(prompt.syntax, {}, history, parallel_calls).finish(std::move(answer));
}

Question to_question(nb::handle prompt, Keywords& keywords, const Tokenizer& tokenizer,
                     const std::function<std::shared_ptr<const chat::Format>()>& format) {
  if (!is_chat(prompt)) {
    for (const char* name : {"tools", "thinking", "template_variables"}) {
      if (!keywords.find(name).is_none())
        throw nb::type_error((std::string(name) + " needs a list of messages as the prompt").c_str());
    }
    Question question{{to_tokens(prompt, tokenizer)}};
    question.prompt.options = keywords.generate_options();
    return question;
  }
  const Chat chat = to_chat(prompt, keywords.find("tools"), keywords.find("template_variables"));
  const ReplyOptions options = keywords.reply_options();
  const std::shared_ptr<const chat::Format> own = format();
  return without_gil([&] {
    chat::Request request = chat::make_request(*own, chat, options);
    // Unless thinking or a call is asked for, the whole text follows the schema.
    if (chat.tools.empty() && options.thinking != true) request.schema.reset();
    chat::Prompt ready = chat::prepare(*own, std::move(request), options.generate);
    if (!ready.options.json_schema.empty()) ready.syntax.thinking = reply::Thinking::never;
    return Question{std::move(ready), true, options.parallel_calls, chat.messages};
  });
}

}  // namespace octavo::python
