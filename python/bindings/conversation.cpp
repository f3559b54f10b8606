#include "bindings.h"

namespace octavo::python {
namespace {

using GuardedConversation = Guarded<Conversation>;

// One call of `send` or `stream`. It holds the conversation for as long as it lives.
class Turn {
 public:
  Turn(const GuardedConversation& guarded, nb::handle said, const nb::kwargs& given)
      : conversation_(guarded.hold()),
        options_(Keywords(given).reply_options()),
        stop_(guarded.model()->link(options_.generate.cancel, guarded.canceller.token())) {
    Chat& chat = conversation_->chat();
    if (nb::isinstance<nb::str>(said)) {
      messages_.push_back({"user", as_text(said, "the message")});
    } else if (nb::isinstance<nb::dict>(said)) {
      messages_.push_back(to_message(said, chat));
    } else if (!said.is_none()) {
      for (const nb::handle message : said) messages_.push_back(to_message(message, chat));
    }
  }

  const std::shared_ptr<LinkedStop>& stop() const { return stop_; }

  Reply operator()(const Stream::Push& push) {
    if (push) options_.on_event = [&](const ChatEvent& event) { push(OwnedEvent(event)); };
    return conversation_->send_messages(std::move(messages_), options_);
  }

 private:
  std::shared_ptr<Conversation> conversation_;
  ReplyOptions options_;
  std::shared_ptr<LinkedStop> stop_;
  std::vector<Message> messages_;
};

nb::object from_json(const std::string& text) { return nb::module_::import_("json").attr("loads")(text); }

void bind_chat_fields(nb::class_<GuardedConversation>& type) {
  using Self = const GuardedConversation&;
  type.def_prop_rw(
          "messages",
          [](Self self) {
            const std::shared_ptr<Conversation> own = self.hold();
            nb::list messages;
            for (const Message& message : own->chat().messages)
              messages.append(to_dictionary(message, own->chat()));
            return nb::tuple(messages);
          },
          [](Self self, nb::handle messages) {
            Chat given = to_chat(messages, nb::none(), nb::none());
            const std::shared_ptr<Conversation> own = self.hold();
            own->chat().messages = std::move(given.messages);
            own->chat().pictures = std::move(given.pictures);
          })
      .def_prop_rw(
          "tools",
          [](Self self) {
            const std::shared_ptr<Conversation> own = self.hold();
            nb::list tools;
            for (const std::string& tool : own->chat().tools) tools.append(from_json(tool));
            return nb::tuple(tools);
          },
          [](Self self, nb::handle tools) {
            self.hold()->chat().tools = to_chat(nb::list(), tools, nb::none()).tools;
          })
      .def_prop_rw(
          "variables",
          [](Self self) {
            const std::string variables = self.hold()->chat().template_variables;
            return nb::module_::import_("types").attr("MappingProxyType")(
                from_json(variables.empty() ? "{}" : variables));
          },
          [](Self self, nb::handle variables) {
            self.hold()->chat().template_variables =
                as_json(nb::module_::import_("builtins").attr("dict")(variables));
          });
}

}  // namespace

nb::object make_conversation(const std::shared_ptr<Model>& model, Chat start,
                             const ConversationOptions& options) {
  const Engine engine = model->engine();
  Conversation conversation = without_gil([&] { return Conversation(engine, std::move(start), options); });
  return nb::cast(GuardedConversation(model, std::move(conversation), "conversation"));
}

void bind_conversation(nb::module_& module) {
  using Self = const GuardedConversation&;
  const auto with_path = [](auto method) {
    return [method](Self self, nb::handle path) {
      self.with([method, name = to_path(path)](Conversation& own) { (own.*method)(name); });
    };
  };
  nb::class_<GuardedConversation> type(module, "Conversation");
  bind_lifetime(type, &GuardedConversation::close,
                [](GuardedConversation& self) { self.canceller.cancel(); });
  bind_chat_fields(type);
  type.def(
          "send",
          [](Self self, nb::handle said, const nb::kwargs& given) {
            Turn turn(self, said, given);
            return without_gil([&] { return turn(nullptr); });
          },
          "message"_a = nb::none(), "options"_a)
      .def(
          "stream",
          [](Self self, nb::handle said, const nb::kwargs& given) {
            Turn turn(self, said, given);
            const std::shared_ptr<LinkedStop> stop = turn.stop();
            return std::make_unique<Stream>(std::move(turn), stop);
          },
          "message"_a = nb::none(), "options"_a)
      .def(
          "add_tool_result",
          [](Self self, const std::string& id, nb::handle result) {
            self.hold()->add_tool_result(id, as_json(result));
          },
          "call_id"_a, "result"_a.none())
      .def_prop_ro("turns", [](Self self) { return self.hold()->turns(); })
      .def(
          "rewind", [](Self self, int turns) { self.hold()->rewind(turns); }, "turns"_a)
      .def("fork",
           [](Self self) { return GuardedConversation(self.model(), self.hold()->fork(), "conversation"); })
      .def("save", with_path(&Conversation::save), "path"_a)
      .def("load", with_path(&Conversation::load), "path"_a)
      .def("save_kv", with_path(&Conversation::save_kv), "path"_a)
      .def("load_kv", with_path(&Conversation::load_kv), "path"_a);
}

}  // namespace octavo::python
