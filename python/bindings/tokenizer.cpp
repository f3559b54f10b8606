#include "bindings.h"

namespace octavo::python {
namespace {

template <auto kMethod>
auto of_chat(const Tokenizer& tokenizer, const nb::iterable& messages, nb::handle tools,
             std::optional<bool> add_generation_prompt, bool continue_final_message,
             const nb::kwargs& variables) {
  if (continue_final_message && add_generation_prompt == true)
    throw nb::value_error(
        "continue_final_message and add_generation_prompt exclude each other; leave one out");
  Chat chat = to_chat(messages, tools, variables);
  chat.add_generation_prompt = add_generation_prompt.value_or(!continue_final_message);
  chat.continue_final_message = continue_final_message;
  return without_gil([&] { return (tokenizer.*kMethod)(chat); });
}

}  // namespace

void bind_tokenizer(nb::module_& module) {
  using Self = const Tokenizer&;
  nb::class_<Tokenizer> type(module, "Tokenizer");
  const auto bind_chat = [&](const char* name, auto function) {
    type.def(name, function, "messages"_a, "tools"_a = nb::none(), "add_generation_prompt"_a = nb::none(),
             "continue_final_message"_a = false, "variables"_a);
  };
  bind_chat("encode_chat", of_chat<&Tokenizer::encode_chat>);
  bind_chat("render_chat", of_chat<&Tokenizer::render_chat>);
  type.def(
          "__init__",
          [](Tokenizer* self, nb::handle model, const nb::kwargs& given) {
            const std::string name = to_path(model);
            const Options options = Keywords(given).load_options();
            without_gil([&] { new (self) Tokenizer(name, options); });
          },
          "model"_a, "options"_a)
      .def(
          "encode", [](Self self, const std::string& text) { return self.encode(text); }, "text"_a,
          Released())
      .def(
          "encode_text", [](Self self, const std::string& text) { return self.encode_text(text); }, "text"_a,
          Released())
      .def(
          "encode_prompt", [](Self self, const std::string& text) { return self.encode_prompt(text); },
          "text"_a, Released())
      .def(
          "decode", [](Self self, const Tokens& tokens, bool skips) { return self.decode(tokens, skips); },
          "tokens"_a, "skip_special_tokens"_a = false, Released())
      .def("is_special", &Tokenizer::is_special, "token"_a)
      .def("vocabulary",
           [](Self self) {
             nb::list names;
             for (const std::string& name : self.vocabulary())
               names.append(nb::bytes(name.data(), name.size()).attr("decode")("utf-8", "replace"));
             return names;
           })
      .def_prop_ro("special_tokens", &Tokenizer::special_tokens)
      .def("__len__", &Tokenizer::size);
}

}  // namespace octavo::python
