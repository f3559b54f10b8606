#include "bindings.h"

namespace octavo::python {
namespace {

struct PythonGenerator {
  // Python gets a copy of the logits, which could otherwise outlive them. Its changes count at the next
  // write.
  template <class Write>
  std::string write(const Write& write_more) {
    const std::shared_ptr<Generator> own = generator.hold();
    if (has_lent_logits(*own)) std::copy_n(lent_logits.data(), lent_logits.size(), own->logits().begin());
    return without_gil([&] { return std::string(write_more(*own)); });
  }

  bool has_lent_logits(const Generator& own) const {
    return !own.is_done() && lent_at == std::ssize(own.tokens());
  }

  nb::object logits() {
    const std::shared_ptr<Generator> own = generator.hold();
    if (!has_lent_logits(*own)) {
      const std::span<const float> held = without_gil([&] { return own->logits(); });
      lent_logits = to_array({held.begin(), held.end()}, {held.size()});
      lent_at = std::ssize(own->tokens());
    }
    return lent_logits.cast();
  }

  Guarded<Generator> generator;
  std::shared_ptr<LinkedStop> stop;
  std::function<Reply(Generation)> read_answer;
  Array lent_logits;
  std::ptrdiff_t lent_at = -1;  // The number of tokens before them.
};

}  // namespace

nb::object make_generator(const std::shared_ptr<Model>& model, const Tokens& prompt, GenerateOptions options,
                          std::function<Reply(Generation)> read_answer) {
  Engine engine = model->engine();
  std::shared_ptr<LinkedStop> stop = model->link(options.cancel);
  Generator generator = without_gil([&] { return engine.generator(prompt, std::move(options)); });
  return nb::cast(
      PythonGenerator{{model, std::move(generator), "generator"}, std::move(stop), std::move(read_answer)});
}

void bind_generator(nb::module_& module) {
  using Self = PythonGenerator&;
  const auto cancel = [](Self self) { self.stop->source.request_stop(); };
  const auto step = [](Self self, int tokens) {
    return self.write([&](Generator& own) { return own.step(tokens); });
  };
  nb::class_<PythonGenerator> type(module, "Generator");
  bind_lifetime(
      type,
      [cancel](Self self) {
        cancel(self);
        self.generator.close();
      },
      cancel);
  type.def("step", step, "tokens"_a = 1)
      .def(
          "force",
          [](Self self, Token token) { return self.write([&](Generator& own) { return own.force(token); }); },
          "token"_a)
      .def("logits", &PythonGenerator::logits)
      .def_prop_ro("done", [](Self self) { return self.generator.hold()->is_done(); })
      .def_prop_ro("text", [](Self self) { return std::string(self.generator.hold()->text()); })
      .def_prop_ro("tokens",
                   [](Self self) {
                     const std::shared_ptr<Generator> own = self.generator.hold();
                     return Tokens(own->tokens().begin(), own->tokens().end());
                   })
      .def("finish",
           [](Self self) {
             return self.read_answer(self.generator.with([](Generator& own) { return own.finish(); }));
           })
      .def("__iter__", [](nb::handle self) { return self; })
      .def("__next__", [step](Self self) {
        if (self.generator.hold()->is_done()) throw nb::stop_iteration();
        return step(self, 1);
      });
}

}  // namespace octavo::python
