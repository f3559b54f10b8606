#include "bindings.h"
#include "question.h"

namespace octavo::python {
namespace {

struct PythonEngine {
  explicit PythonEngine(Engine engine) : model(std::make_shared<Model>(std::move(engine))) {}

  Question question(nb::handle prompt, Keywords& keywords) {
    const Tokenizer tokenizer = model->engine().tokenizer();
    return to_question(prompt, keywords, tokenizer, [&] {
      if (!format) format = std::make_shared<chat::Format>(tokenizer);
      return format;
    });
  }

  void close() {
    model->close();
    format.reset();
  }

  // Runs work(engine) without the GIL. `Engine.cancel` reaches it through `cancel`.
  template <class Work>
  auto run(std::stop_token& cancel, const Work& work) const {
    Engine engine = model->engine();
    const std::shared_ptr<LinkedStop> stop = model->link(cancel);
    return without_gil([&] { return work(engine); });
  }

  // Runs write(engine, tokens, options), and reads the answers that it returns.
  template <class Write>
  std::vector<Reply> answer(nb::handle prompt, Keywords& keywords, const Write& write) {
    Question asked = question(prompt, keywords);
    return run(asked.prompt.options.cancel, [&](Engine& engine) {
      std::vector<Reply> replies;
      for (Generation& one : write(engine, asked.prompt.tokens, asked.prompt.options))
        replies.push_back(asked.read_answer(std::move(one)));
      return replies;
    });
  }

  std::shared_ptr<Model> model;
  std::shared_ptr<const chat::Format> format;
};

PythonEngine load_from_memory(nb::handle gguf, const nb::kwargs& given) {
  // The view keeps the bytes alive, and a bytearray at its size.
  const nb::object view = nb::module_::import_("builtins").attr("memoryview")(gguf).attr("cast")("B");
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(view.ptr());
  const ModelBytes bytes{{static_cast<const std::byte*>(buffer.buf), static_cast<std::size_t>(buffer.len)},
                         Keywords::share(view)};
  const Options options = Keywords(given).load_options();
  return PythonEngine(without_gil([&] { return Engine::from_memory(bytes, options); }));
}

std::vector<Reply> generate_many(PythonEngine& self, nb::handle prompt, int samples,
                                 const nb::kwargs& given) {
  Keywords keywords(given);
  return self.answer(prompt, keywords,
                     [&](Engine& engine, const Tokens& tokens, const GenerateOptions& options) {
                       return engine.generate_many(tokens, samples, options);
                     });
}

std::vector<Reply> beam_search(PythonEngine& self, nb::handle prompt, const nb::kwargs& given) {
  Keywords keywords(given);
  BeamOptions beams;
  keywords.read("beams", beams.beams);
  keywords.read("length_penalty", beams.length_penalty);
  keywords.read("early_stopping", beams.stopping);
  return self.answer(prompt, keywords,
                     [&](Engine& engine, const Tokens& tokens, const GenerateOptions& options) {
                       return engine.beam_search(tokens, beams, options);
                     });
}

std::vector<Reply> generate_batch(PythonEngine& self, const nb::iterable& prompts, const nb::kwargs& given) {
  if (nb::isinstance<nb::str>(prompts) || is_chat(prompts))
    throw nb::type_error("prompts must be a list of prompts; put one prompt in brackets");
  std::vector<Question> questions;
  std::vector<Tokens> tokens;
  for (const nb::handle prompt : prompts) {
    Keywords keywords(given);
    const Question& added = questions.emplace_back(self.question(prompt, keywords));
    if (added.is_chat != questions.front().is_chat)
      throw nb::type_error("a batch mixes lists of messages with other prompts; make two batches");
    if (!added.prompt.options.pictures.empty())
      throw nb::value_error("a batch takes no pictures; use generate");
    tokens.push_back(added.prompt.tokens);
  }
  if (questions.empty()) return {};
  GenerateOptions& options = questions.front().prompt.options;
  return self.run(options.cancel, [&](Engine& engine) {
    std::vector<Reply> replies;
    for (Generation& one : engine.generate_batch(tokens, options))
      replies.push_back(questions[replies.size()].read_answer(std::move(one)));
    return replies;
  });
}

std::unique_ptr<Stream> stream_answer(PythonEngine& self, nb::handle prompt, const nb::kwargs& given) {
  Keywords keywords(given);
  Question asked = self.question(prompt, keywords);
  const std::shared_ptr<LinkedStop> stop = self.model->link(asked.prompt.options.cancel);
  return std::make_unique<Stream>(
      [engine = self.model->engine(), asked](const Stream::Push& push) mutable {
        asked.prompt.options.on_piece = [&](const Piece& piece) { push(OwnedPiece(piece)); };
        return asked.read_answer(engine.generate(asked.prompt.tokens, asked.prompt.options));
      },
      stop);
}

nb::object start_generator(PythonEngine& self, nb::handle prompt, const nb::kwargs& given) {
  Keywords keywords(given);
  const Question asked = self.question(prompt, keywords);
  return make_generator(self.model, asked.prompt.tokens, asked.prompt.options,
                        [asked](Generation answer) { return asked.read_answer(std::move(answer)); });
}

nb::object start_conversation(const PythonEngine& self, nb::handle messages, nb::handle tools,
                              const std::string& overflow, const std::optional<std::string>& tool_format,
                              nb::handle variables) {
  if (overflow != "refuse" && overflow != "drop_oldest")
    throw nb::value_error("overflow must be 'refuse' or 'drop_oldest'");
  return make_conversation(
      self.model, to_chat(messages.is_none() ? nb::list() : messages, tools, variables),
      {overflow == "refuse" ? Overflow::refuse : Overflow::drop_oldest, tool_format.value_or("")});
}

void warm_up(const PythonEngine& self, const nb::kwargs& given) {
  Keywords keywords(given);
  WarmUpOptions options{.on_progress = keywords.callback<int, int>("on_progress"),
                        .cancel = keywords.cancel()};
  keywords.read("tokens", options.tokens);
  keywords.refuse_unread();
  self.run(options.cancel, [&](Engine& engine) { engine.warm_up(options); });
}

// In C++ a cancelled call gives an empty result.
void check_retrieval(const std::stop_token& cancel, const std::vector<int>& truncated) {
  if (cancel.stop_requested()) fail(ErrorKind::cancelled, "the call was cancelled");
  if (!truncated.empty() &&
      PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "these texts were cut: %R", nb::cast(truncated).ptr()) != 0)
    throw nb::python_error();
}

Array embed(const PythonEngine& self, const nb::iterable& given, std::optional<int> dimensions, bool truncate,
            const std::optional<std::string>& prompt_name) {
  if (nb::isinstance<nb::str>(given)) throw nb::type_error("texts must be a list; put one text in brackets");
  const nb::list items(given);
  EmbedOptions options{
      .dimensions = dimensions, .truncate = truncate, .prompt_name = prompt_name.value_or("")};
  Embeddings result;
  if (std::vector<std::string> texts; nb::try_cast(items, texts)) {
    result = self.run(options.cancel, [&](Engine& engine) { return engine.embed_texts(texts, options); });
  } else {
    const Tokenizer tokenizer = self.model->engine().tokenizer();
    std::vector<Tokens> prompts;
    for (const nb::handle text : items) prompts.push_back(to_tokens(text, tokenizer));
    result.vectors = self.run(options.cancel, [&](Engine& engine) { return engine.embed(prompts, options); });
  }
  check_retrieval(options.cancel, result.truncated);
  std::vector<float> all;
  for (const std::vector<float>& one : result.vectors) all.insert(all.end(), one.begin(), one.end());
  const std::size_t width =
      items.empty() ? dimensions.value_or(self.model->hidden_size) : all.size() / items.size();
  return to_array(std::move(all), {items.size(), width});
}

Array rerank(const PythonEngine& self, const std::string& query, const std::vector<std::string>& documents,
             bool truncate, const std::optional<std::string>& instruction) {
  RerankOptions options{.truncate = truncate, .instruction = instruction.value_or("")};
  Ranking ranking =
      self.run(options.cancel, [&](Engine& engine) { return engine.rerank(query, documents, options); });
  check_retrieval(options.cancel, ranking.truncated);
  return to_array(std::move(ranking.scores), {documents.size()});
}

Array score(const PythonEngine& self, nb::handle text, int first) {
  Engine engine = self.model->engine();
  const Tokens tokens = to_tokens(text, engine.tokenizer());
  std::vector<float> scores = without_gil([&] { return engine.score(tokens, first); });
  return to_array(std::move(scores), {tokens.size() - first});
}

}  // namespace

void bind_engine(nb::module_& module) {
  using Self = PythonEngine&;
  const std::string doc =
      "A loaded model and its KV cache. Its keywords are below, with their defaults in brackets. Give a "
      "stage's keys as a dictionary: prefill={\"chunk\": 512}.\n\n" +
      describe_options();
  nb::class_<PythonEngine> type(module, "Engine", doc.c_str());
  bind_lifetime(type, &PythonEngine::close, [](Self self) { self.model->canceller.cancel(); });
  type.def(
          "__init__",
          [](PythonEngine* self, nb::handle model, const nb::kwargs& given) {
            const std::string name = to_path(model);
            const Options options = Keywords(given).load_options();
            new (self) PythonEngine(without_gil([&] { return Engine(name, options); }));
          },
          "model"_a, "options"_a)
      .def_static("from_memory", load_from_memory, "gguf"_a, "options"_a)
      .def_prop_ro("tokenizer", [](Self self) { return self.model->engine().tokenizer(); })
      .def_prop_ro("context", [](Self self) { return self.model->engine().context(); })
      .def_prop_ro("vocabulary_size", [](Self self) { return self.model->engine().vocabulary_size(); })
      .def("info",
           [](Self self) {
             const Engine engine = self.model->engine();
             return nb::module_::import_("json").attr("loads")(without_gil([&] { return engine.info(); }));
           })
      .def(
          "generate",
          [](Self self, nb::handle prompt, const nb::kwargs& given) {
            return Reply(std::move(generate_many(self, prompt, 1, given).front()));
          },
          "prompt"_a, "options"_a)
      .def("generate_many", generate_many, "prompt"_a, "samples"_a, "options"_a)
      .def("generate_batch", generate_batch, "prompts"_a, "options"_a)
      .def("beam_search", beam_search, "prompt"_a, "options"_a)
      .def("stream", stream_answer, "prompt"_a, "options"_a)
      .def("generator", start_generator, "prompt"_a, "options"_a)
      .def("conversation", start_conversation, "messages"_a = nb::none(), nb::kw_only(),
           "tools"_a = nb::none(), "overflow"_a = "refuse", "tool_format"_a = nb::none(),
           "template_variables"_a = nb::none())
      .def("sequence", [](Self self) { return make_sequence(self.model); })
      .def("score", score, "text"_a, "first"_a = 1)
      .def("embed", embed, "texts"_a, "dimensions"_a = nb::none(), nb::kw_only(), "truncate"_a = false,
           "prompt_name"_a = nb::none())
      .def("rerank", rerank, "query"_a, "documents"_a, nb::kw_only(), "truncate"_a = false,
           "instruction"_a = nb::none())
      .def("warm_up", warm_up, "options"_a)
      .def("trim", [](Self self) {
        Engine engine = self.model->engine();
        without_gil([&] { engine.trim(); });
      });
}

}  // namespace octavo::python
