#pragma once

#include "keywords.h"
#include "stream.h"

// Each file adds some classes to the module, and has the functions that make their objects.
namespace octavo::python {

void bind_results(nb::module_& module);
void bind_tokenizer(nb::module_& module);
void bind_sequence(nb::module_& module);
void bind_generator(nb::module_& module);
void bind_conversation(nb::module_& module);
void bind_engine(nb::module_& module);

nb::object make_sequence(const std::shared_ptr<Model>& model);
nb::object make_generator(const std::shared_ptr<Model>& model, const Tokens& prompt, GenerateOptions options,
                          std::function<Reply(Generation)> read_answer);
nb::object make_conversation(const std::shared_ptr<Model>& model, Chat start,
                             const ConversationOptions& options);

}  // namespace octavo::python
