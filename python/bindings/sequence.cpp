#include "bindings.h"

namespace octavo::python {
namespace {

using GuardedSequence = Guarded<Sequence>;
using Numbers = std::vector<int>;

std::size_t vocabulary_size(const GuardedSequence& sequence) {
  return sequence.model()->engine().vocabulary_size();
}

Array features_array(const GuardedSequence& sequence, std::vector<float> values, std::size_t layers) {
  const std::size_t hidden_size = sequence.model()->hidden_size;
  const std::size_t rows = layers == 0 ? 0 : values.size() / layers / hidden_size;
  return to_array(std::move(values), {rows, layers, hidden_size});
}

std::unique_ptr<Stream> stream_sequence(const GuardedSequence& sequence, const nb::kwargs& given) {
  const std::shared_ptr<Sequence> own = sequence.hold();
  GenerateOptions options = Keywords(given).generate_options();
  const auto stop = sequence.model()->link(options.cancel, sequence.canceller.token());
  return std::make_unique<Stream>(
      [own, options](const Stream::Push& push) mutable {
        options.on_piece = [&](const Piece& piece) { push(OwnedPiece(piece)); };
        return reply_of(own->generate(options));
      },
      stop, [own, before = own->size()](int taken) { own->rewind(std::min(before + taken, own->size())); });
}

}  // namespace

nb::object make_sequence(const std::shared_ptr<Model>& model) {
  Engine engine = model->engine();
  return nb::cast(GuardedSequence(model, without_gil([&] { return engine.sequence(); }), "sequence"));
}

void bind_sequence(nb::module_& module) {
  using Self = const GuardedSequence&;
  nb::class_<GuardedSequence> type(module, "Sequence");
  bind_lifetime(type, &GuardedSequence::close, [](GuardedSequence& self) { self.canceller.cancel(); });
  type.def("__len__", [](Self self) { return self.hold()->size(); })
      .def_prop_ro(
          "tokens",
          [](Self self) {
            return self.with([](Sequence& own) { return Tokens(own.tokens().begin(), own.tokens().end()); });
          })
      .def(
          "append",
          [](Self self, nb::handle given, const Numbers& layers) -> std::optional<Array> {
            const Tokenizer tokenizer = self.model()->engine().tokenizer();
            const Tokens tokens = nb::isinstance<nb::str>(given)
                                      ? tokenizer.encode(nb::cast<std::string>(given))
                                      : to_tokens(given, tokenizer);
            std::vector<float> features =
                self.with([&](Sequence& own) { return own.append(tokens, layers); });
            return layers.empty() ? std::nullopt
                                  : std::optional(features_array(self, std::move(features), layers.size()));
          },
          "tokens"_a, "layers"_a = Numbers())
      .def("logits",
           [](Self self) {
             return to_array(self.with([](Sequence& own) {
               const std::span<const float> logits = own.logits();
               return std::vector(logits.begin(), logits.end());
             }),
                             {vocabulary_size(self)});
           })
      .def(
          "features",
          [](Self self, const Numbers& layers, int first) {
            return features_array(self, self.with([&](Sequence& own) { return own.features(layers, first); }),
                                  layers.size());
          },
          "layers"_a, "first"_a = 0)
      .def("generate",
           [](Self self, const nb::kwargs& given) {
             GenerateOptions options = Keywords(given).generate_options();
             const auto stop = self.model()->link(options.cancel, self.canceller.token());
             return reply_of(self.with([&](Sequence& own) { return own.generate(options); }));
           })
      .def("stream", stream_sequence)
      .def("fork",
           [](Self self) {
             return GuardedSequence(self.model(), self.with([](Sequence& own) { return own.fork(); }),
                                    "sequence");
           })
      .def(
          "rewind", [](Self self, int size) { self.with([&](Sequence& own) { own.rewind(size); }); },
          "size"_a)
      .def("reset", [](Self self) { self.with([](Sequence& own) { own.reset(); }); })
      .def(
          "append_tree",
          [](Self self, const Tokens& tokens, const Numbers& parents) {
            return to_array(self.with([&](Sequence& own) { return own.append_tree(tokens, parents); }),
                            {tokens.size(), vocabulary_size(self)});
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

}  // namespace octavo::python
