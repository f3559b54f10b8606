// The module octavo._core. Its reference is python/octavo/__init__.pyi.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <atomic>

#include "conversions.h"
#include "formats/json.h"
#include "stream.h"

namespace octavo::python {
namespace {

using namespace nb::literals;
using Tokens = std::vector<Token>;
using Numbers = std::vector<int>;
using Released = nb::call_guard<nb::gil_scoped_release>;

template <class Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

// A sequence that one thread or stream can hold at a time. A second user gets an error rather than a wait,
// since an open stream may hold it indefinitely.
struct GuardedSequence {
  using Hold = std::shared_ptr<Sequence>;  // Destroying the last copy releases the sequence.

  GuardedSequence(Sequence own, Tokenizer tokenizer, std::size_t hidden_size, std::size_t vocabulary_size)
      : state(std::make_shared<State>(std::move(own))),
        tokenizer(std::move(tokenizer)),
        hidden_size(hidden_size),
        vocabulary_size(vocabulary_size) {}

  Hold hold() const {
    if (state->is_held.exchange(true))
      throw Error(Error::Kind::invalid_argument,
                  "the sequence is in use by another thread or an open stream; wait for that, close it, or "
                  "use a fork");
    return {&state->sequence, [kept = state](Sequence*) { kept->is_held = false; }};
  }

  template <class Work>
  auto with(const Work& work) const {
    return without_gil([&] { return work(*hold()); });
  }

  Array features_array(std::vector<float> values, std::size_t layers) const {
    const std::size_t rows = layers == 0 ? 0 : values.size() / layers / hidden_size;
    return to_array(std::move(values), {rows, layers, hidden_size});
  }

  struct State {
    explicit State(Sequence own) : sequence(std::move(own)) {}
    Sequence sequence;
    std::atomic<bool> is_held = false;
  };
  std::shared_ptr<State> state;
  Tokenizer tokenizer;
  std::size_t hidden_size, vocabulary_size;
};

struct LoadedEngine {
  LoadedEngine(const std::string& model, const Options& options)
      : engine(std::make_shared<Engine>(model, options)),
        hidden_size(formats::parse_json(engine->info(), "the model's description")["model"]["hidden_size"]) {}

  Tokens prompt(nb::handle given, GenerateOptions* options = nullptr) const {
    return to_prompt(given, engine->tokenizer(), options);
  }

  std::shared_ptr<Engine> engine;  // Shared with the threads of open streams.
  std::size_t hidden_size;
};

std::vector<std::pair<Token, float>> as_pairs(std::span<const Alternative> alternatives) {
  std::vector<std::pair<Token, float>> pairs;
  for (const auto& [token, logprob] : alternatives) pairs.emplace_back(token, logprob);
  return pairs;
}

const char* name_of(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::invalid_argument:
      return "invalid_argument";
    case Error::Kind::invalid_input:
      return "invalid_input";
    case Error::Kind::context_exceeded:
      return "context_exceeded";
    case Error::Kind::bad_file:
      return "bad_file";
    case Error::Kind::io:
      return "io";
    case Error::Kind::network:
      return "network";
    case Error::Kind::out_of_memory:
      return "out_of_memory";
    case Error::Kind::internal:
      break;
  }
  return "internal";
}

const char* name_of(FinishReason reason) {
  if (reason == FinishReason::stop) return "stop";
  return reason == FinishReason::length ? "length" : "cancelled";
}

void bind_errors(nb::module_& module) {
  const nb::handle type = PyErr_NewException("octavo.Error", PyExc_RuntimeError, nullptr);
  module.attr("Error") = type;
  const auto translate = [](const std::exception_ptr& thrown, void* payload) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      const nb::handle own = static_cast<PyObject*>(payload);
      const nb::object raised = own(nb::bytes(error.what()).attr("decode")("utf-8", "replace"));
      raised.attr("kind") = name_of(error.kind());
      PyErr_SetObject(own.ptr(), raised.ptr());
    }
  };
  nb::register_exception_translator(translate, type.ptr());
}

void bind_results(nb::module_& module) {
  nb::class_<OwnedPiece>(module, "Piece")
      .def_ro("token", &OwnedPiece::token)
      .def_ro("logprob", &OwnedPiece::logprob)
      .def_ro("text", &OwnedPiece::text)
      .def_prop_ro("alternatives", [](const OwnedPiece& piece) { return as_pairs(piece.alternatives); })
      .def("__str__", [](const OwnedPiece& piece) { return piece.text; });

  nb::class_<Generation>(module, "Generation")
      .def_ro("text", &Generation::text)
      .def_ro("tokens", &Generation::tokens)
      .def_ro("logprobs", &Generation::logprobs)
      .def_ro("prompt_tokens", &Generation::prompt_tokens)
      .def_ro("cached_tokens", &Generation::cached_tokens)
      .def_ro("replayed_tokens", &Generation::replayed_tokens)
      .def_ro("prefill_ms", &Generation::prefill_ms)
      .def_ro("decode_ms", &Generation::decode_ms)
      .def_ro("density", &Generation::density)
      .def_ro("seed", &Generation::seed)
      .def_prop_ro("drafted_tokens", [](const Generation& answer) { return answer.draft.accepted; })
      .def_prop_ro("finish_reason", [](const Generation& answer) { return name_of(answer.finish_reason); })
      .def_prop_ro("alternatives",
                   [](const Generation& answer) {
                     std::vector<std::vector<std::pair<Token, float>>> rows;
                     const std::size_t per_token =
                         answer.alternatives.size() / std::max<std::size_t>(answer.tokens.size(), 1);
                     while (rows.size() < answer.tokens.size())
                       rows.push_back(as_pairs(
                           std::span(answer.alternatives).subspan(rows.size() * per_token, per_token)));
                     return rows;
                   })
      .def("__str__", [](const Generation& answer) { return answer.text; })
      .def("__repr__", [](const Generation& answer) {
        return nb::str("<Generation of {} tokens: {!r}>").format(answer.tokens.size(), answer.text);
      });

  nb::class_<Stream>(module, "Stream")
      .def("__iter__", [](nb::handle self) { return self; })
      .def("__next__",
           [](Stream& stream) {
             std::optional<OwnedPiece> piece = stream.next();
             if (!piece) throw nb::stop_iteration();
             return *piece;
           })
      .def("__enter__", [](nb::handle self) { return self; })
      .def("__exit__", [](Stream& stream, const nb::args&) { stream.close(); })
      .def("close", [](Stream& stream) { stream.close(); })
      .def("result", &Stream::result, nb::rv_policy::copy);
}

template <class Loaded>
void construct(Loaded* self, nb::handle model, const nb::kwargs& given) {
  const std::string name = to_path(model);
  const Options options = to_options(given);
  without_gil([&] { new (self) Loaded(name, options); });
}

void bind_tokenizer(nb::module_& module) {
  const auto of_chat = [](auto method) {
    return [method](const Tokenizer& tokenizer, const nb::iterable& messages, nb::handle tools,
                    bool add_generation_prompt, const nb::kwargs& variables) {
      const Chat chat = to_chat(messages, tools, add_generation_prompt, variables);
      return without_gil([&] { return (tokenizer.*method)(chat); });
    };
  };
  nb::class_<Tokenizer>(module, "Tokenizer")
      .def("__init__", &construct<Tokenizer>, "model"_a, "options"_a)
      .def(
          "encode", [](const Tokenizer& self, const std::string& text) { return self.encode(text); },
          "text"_a, Released())
      .def(
          "encode_prompt",
          [](const Tokenizer& self, const std::string& text) { return self.encode_prompt(text); }, "text"_a,
          Released())
      .def(
          "decode", [](const Tokenizer& self, const Tokens& tokens) { return self.decode(tokens); },
          "tokens"_a, Released())
      .def("encode_chat", of_chat(&Tokenizer::encode_chat), "messages"_a, "tools"_a = nb::none(),
           "add_generation_prompt"_a = true, "variables"_a)
      .def("render_chat", of_chat(&Tokenizer::render_chat), "messages"_a, "tools"_a = nb::none(),
           "add_generation_prompt"_a = true, "variables"_a);
}

void bind_sequence(nb::module_& module) {
  using Self = const GuardedSequence&;
  nb::class_<GuardedSequence>(module, "Sequence")
      .def("__len__", [](Self self) { return self.hold()->size(); })
      .def_prop_ro(
          "tokens",
          [](Self self) {
            return self.with([](Sequence& own) { return Tokens(own.tokens().begin(), own.tokens().end()); });
          })
      .def(
          "append",
          [](Self self, nb::handle given, const Numbers& layers) -> std::optional<Array> {
            const Tokens tokens = nb::isinstance<nb::str>(given)
                                      ? self.tokenizer.encode(nb::cast<std::string>(given))
                                      : to_prompt(given, self.tokenizer);
            std::vector<float> features =
                self.with([&](Sequence& own) { return own.append(tokens, layers); });
            return layers.empty() ? std::nullopt
                                  : std::optional(self.features_array(std::move(features), layers.size()));
          },
          "tokens"_a, "layers"_a = Numbers())
      .def("logits",
           [](Self self) {
             return to_array(self.with([](Sequence& own) {
               const std::span<const float> logits = own.logits();
               return std::vector(logits.begin(), logits.end());
             }),
                             {self.vocabulary_size});
           })
      .def(
          "features",
          [](Self self, const Numbers& layers, int first) {
            return self.features_array(self.with([&](Sequence& own) { return own.features(layers, first); }),
                                       layers.size());
          },
          "layers"_a, "first"_a = 0)
      .def("generate",
           [](Self self, const nb::kwargs& given) {
             const GenerateOptions options = to_generate_options(given);
             return self.with([&](Sequence& own) { return own.generate(options); });
           })
      .def("stream",
           [](Self self, const nb::kwargs& given) {
             const GuardedSequence::Hold own = self.hold();
             return std::make_unique<Stream>(
                 [own](const GenerateOptions& options) { return own->generate(options); },
                 to_generate_options(given),
                 [own, before = own->size()](int taken) {
                   own->rewind(std::min(before + taken, own->size()));
                 });
           })
      .def("fork",
           [](Self self) {
             return GuardedSequence(self.with([](Sequence& own) { return own.fork(); }), self.tokenizer,
                                    self.hidden_size, self.vocabulary_size);
           })
      .def(
          "rewind", [](Self self, int size) { self.with([&](Sequence& own) { own.rewind(size); }); },
          "size"_a)
      .def("reset", [](Self self) { self.with([](Sequence& own) { own.reset(); }); })
      .def(
          "append_tree",
          [](Self self, const Tokens& tokens, const Numbers& parents) {
            return to_array(self.with([&](Sequence& own) { return own.append_tree(tokens, parents); }),
                            {tokens.size(), self.vocabulary_size});
          },
          "tokens"_a, "parents"_a)
      .def(
          "accept",
          [](Self self, const Numbers& path) { self.with([&](Sequence& own) { own.accept(path); }); },
          "path"_a)
      .def(
          "reorder",
          [](Self self, const Numbers& from, const Numbers& to) {
            self.with([&](Sequence& own) { own.reorder(from, to); });
          },
          "sources"_a, "destinations"_a)
      .def(
          "save",
          [](Self self, nb::handle path) {
            self.with([name = to_path(path)](Sequence& own) { own.save(name); });
          },
          "path"_a)
      .def(
          "load",
          [](Self self, nb::handle path) {
            self.with([name = to_path(path)](Sequence& own) { own.load(name); });
          },
          "path"_a);
}

void warn_of_truncated(const std::vector<int>& indices) {
  if (!indices.empty() &&
      PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "these texts were cut: %R", nb::cast(indices).ptr()) != 0)
    throw nb::python_error();
}

Array embed(const LoadedEngine& self, const nb::iterable& given, std::optional<int> dimensions, bool truncate,
            const std::optional<std::string>& prompt_name) {
  if (nb::isinstance<nb::str>(given)) throw nb::type_error("texts must be a list; put one text in brackets");
  const nb::list items(given);
  const EmbedOptions options{
      .dimensions = dimensions, .truncate = truncate, .prompt_name = prompt_name.value_or("")};
  Embeddings result;
  if (std::vector<std::string> texts; nb::try_cast(items, texts)) {
    result = without_gil([&] { return self.engine->embed_texts(texts, options); });
  } else {
    std::vector<Tokens> prompts;
    for (const nb::handle text : items) prompts.push_back(self.prompt(text));
    result.vectors = without_gil([&] { return self.engine->embed(prompts, options); });
  }
  warn_of_truncated(result.truncated);
  std::vector<float> all;
  for (const std::vector<float>& one : result.vectors) all.insert(all.end(), one.begin(), one.end());
  const std::size_t width = items.empty() ? dimensions.value_or(self.hidden_size) : all.size() / items.size();
  return to_array(std::move(all), {items.size(), width});
}

Array rerank(const LoadedEngine& self, const std::string& query, const std::vector<std::string>& documents,
             bool truncate, const std::optional<std::string>& instruction) {
  Ranking ranking = without_gil([&] {
    return self.engine->rerank(query, documents,
                               {.truncate = truncate, .instruction = instruction.value_or("")});
  });
  warn_of_truncated(ranking.truncated);
  return to_array(std::move(ranking.scores), {documents.size()});
}

void bind_engine(nb::module_& module) {
  using Self = const LoadedEngine&;
  const auto generate_many = [](Self self, nb::handle prompt, int samples, const nb::kwargs& given) {
    GenerateOptions options = to_generate_options(given, prompt);
    const Tokens tokens = self.prompt(prompt, &options);
    return without_gil([&] { return self.engine->generate_many(tokens, samples, options); });
  };
  const std::string doc =
      "A loaded model and its KV cache. Its keywords are below, with their defaults in brackets. Give a "
      "stage's "
      "keys as a dictionary: prefill={\"chunk\": 512}.\n\n" +
      describe_options();
  nb::class_<LoadedEngine>(module, "Engine", doc.c_str())
      .def("__init__", &construct<LoadedEngine>, "model"_a, "options"_a)
      .def_prop_ro("tokenizer", [](Self self) { return self.engine->tokenizer(); })
      .def_prop_ro("context", [](Self self) { return self.engine->context(); })
      .def_prop_ro("vocabulary_size", [](Self self) { return self.engine->vocabulary_size(); })
      .def("info",
           [](Self self) {
             return nb::module_::import_("json").attr("loads")(
                 without_gil([&] { return self.engine->info(); }));
           })
      .def(
          "generate",
          [generate_many](Self self, nb::handle prompt, const nb::kwargs& given) {
            return generate_many(self, prompt, 1, given).front();
          },
          "prompt"_a, "options"_a)
      .def("generate_many", generate_many, "prompt"_a, "samples"_a, "options"_a)
      .def(
          "stream",
          [](Self self, nb::handle prompt, const nb::kwargs& given) {
            GenerateOptions own = to_generate_options(given, prompt);
            auto run = [engine = self.engine, tokens = self.prompt(prompt, &own)](
                           const GenerateOptions& options) { return engine->generate(tokens, options); };
            return std::make_unique<Stream>(std::move(run), std::move(own));
          },
          "prompt"_a, "options"_a)
      .def(
          "score",
          [](Self self, nb::handle text, int first) {
            const Tokens tokens = self.prompt(text);
            std::vector<float> scores = without_gil([&] { return self.engine->score(tokens, first); });
            return to_array(std::move(scores), {tokens.size() - first});
          },
          "text"_a, "first"_a = 1)
      .def("embed", embed, "texts"_a, "dimensions"_a = nb::none(), nb::kw_only(), "truncate"_a = false,
           "prompt_name"_a = nb::none())
      .def("rerank", rerank, "query"_a, "documents"_a, nb::kw_only(), "truncate"_a = false,
           "instruction"_a = nb::none())
      .def(
          "sequence",
          [](Self self) {
            return GuardedSequence(self.engine->sequence(), self.engine->tokenizer(), self.hidden_size,
                                   self.engine->vocabulary_size());
          },
          Released());
}

}  // namespace
}  // namespace octavo::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  namespace python = octavo::python;
  nanobind::set_leak_warnings(false);  // A program may well exit with an engine still alive.
  module.attr("__version__") = OCTAVO_VERSION;
  python::bind_errors(module);
  python::bind_results(module);
  python::bind_tokenizer(module);
  python::bind_sequence(module);
  python::bind_engine(module);
}
