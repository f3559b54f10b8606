// Pieces, events, answers, and the streams that give them.

#include <nanobind/stl/variant.h>

#include "bindings.h"

namespace octavo::python {
namespace {

std::vector<std::pair<Token, float>> as_pairs(std::span<const Alternative> alternatives) {
  std::vector<std::pair<Token, float>> pairs;
  for (const auto& [token, logprob] : alternatives) pairs.emplace_back(token, logprob);
  return pairs;
}

std::vector<std::vector<std::pair<Token, float>>> alternatives_by_token(const Reply& reply) {
  const Generation& answer = reply.generation;
  std::vector<std::vector<std::pair<Token, float>>> rows;
  const std::size_t per_token = answer.alternatives.size() / std::max<std::size_t>(answer.tokens.size(), 1);
  while (rows.size() < answer.tokens.size())
    rows.push_back(as_pairs(std::span(answer.alternatives).subspan(rows.size() * per_token, per_token)));
  return rows;
}

nb::list as_dictionaries(const std::vector<ToolCall>& calls) {
  nb::list list;
  for (const ToolCall& call : calls) list.append(to_dictionary(call));
  return list;
}

void bind_generation(nb::module_& module) {
  using Self = const Reply&;
  const auto field = [](auto member) { return [member](Self self) { return self.generation.*member; }; };
  nb::class_<Reply>(module, "Generation")
      .def_prop_ro("text", field(&Generation::text))
      .def_prop_ro("tokens", field(&Generation::tokens))
      .def_prop_ro("logprobs", field(&Generation::logprobs))
      .def_prop_ro("prompt_tokens", field(&Generation::prompt_tokens))
      .def_prop_ro("cached_tokens", field(&Generation::cached_tokens))
      .def_prop_ro("replayed_tokens", field(&Generation::replayed_tokens))
      .def_prop_ro("prefill_ms", field(&Generation::prefill_ms))
      .def_prop_ro("decode_ms", field(&Generation::decode_ms))
      .def_prop_ro("density", field(&Generation::density))
      .def_prop_ro("seed", field(&Generation::seed))
      .def_prop_ro("stop_string", field(&Generation::stop_string))
      .def_prop_ro("score", field(&Generation::score))
      .def_prop_ro("drafted_tokens", [](Self self) { return self.generation.draft.accepted; })
      .def_prop_ro(
          "finish_reason",
          [](Self self) {
            return std::array{"stop", "length", "cancelled"}[static_cast<int>(self.generation.finish_reason)];
          })
      .def_prop_ro("alternatives", alternatives_by_token)
      .def_prop_ro("content", [](Self self) { return self.message.content; })
      .def_prop_ro("thinking", [](Self self) { return self.message.reasoning; })
      .def_prop_ro("tool_calls", [](Self self) { return as_dictionaries(self.message.tool_calls); })
      .def_prop_ro("unfinished_calls", [](Self self) { return as_dictionaries(self.unfinished_calls); })
      .def_prop_ro("message", [](Self self) { return to_dictionary(self.message); })
      .def_ro("dropped_turns", &Reply::dropped_turns)
      .def("__str__", field(&Generation::text))
      .def("__repr__", [](Self self) {
        return nb::str("<Generation of {} tokens: {!r}>")
            .format(self.generation.tokens.size(), self.generation.text);
      });
}

void bind_stream(nb::module_& module) {
  const auto coroutine = [](const char* name) {
    return [name](nb::handle self, const nb::args&) {
      return nb::module_::import_("octavo._async").attr(name)(self);
    };
  };
  nb::class_<Stream> type(module, "Stream");
  bind_lifetime(type, &Stream::close, &Stream::cancel);
  type.def("__iter__", [](nb::handle self) { return self; })
      .def("__next__",
           [](Stream& stream) {
             std::optional<Stream::Item> item = stream.next();
             if (!item) throw nb::stop_iteration();
             return std::move(*item);
           })
      .def("__aiter__", [](nb::handle self) { return self; })
      .def("__anext__", coroutine("next_item"))
      .def("__aenter__", coroutine("enter"))
      .def("__aexit__", coroutine("leave"))
      .def("_is_ready", [](Stream& stream) { return stream.is_ready(/*may_wait=*/false); })
      .def("result", &Stream::result, nb::rv_policy::copy);
  type.attr("__class_getitem__") =
      nb::module_::import_("builtins")
          .attr("classmethod")(nb::module_::import_("types").attr("GenericAlias"));
}

}  // namespace

void bind_results(nb::module_& module) {
  nb::class_<OwnedPiece>(module, "Piece")
      .def_ro("token", &OwnedPiece::token)
      .def_ro("logprob", &OwnedPiece::logprob)
      .def_ro("text", &OwnedPiece::text)
      .def_prop_ro("alternatives", [](const OwnedPiece& piece) { return as_pairs(piece.alternatives); })
      .def("__str__", [](const OwnedPiece& piece) { return piece.text; });

  nb::class_<OwnedEvent>(module, "Event")
      .def_prop_ro("kind",
                   [](const OwnedEvent& event) {
                     return std::array{"text", "thinking", "tool_call"}[static_cast<int>(event.kind)];
                   })
      .def_ro("text", &OwnedEvent::text)
      .def_prop_ro("call",
                   [](const OwnedEvent& event) {
                     return event.call ? std::optional(to_dictionary(*event.call)) : std::nullopt;
                   })
      .def("__str__", [](const OwnedEvent& event) { return event.text; });

  bind_generation(module);
  bind_stream(module);
}

}  // namespace octavo::python
