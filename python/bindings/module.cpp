// The module octavo._core. Its reference is python/octavo/__init__.pyi.

#include "bindings.h"

namespace octavo::python {
namespace {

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
    case Error::Kind::cancelled:
      return "cancelled";
    case Error::Kind::internal:
      break;
  }
  return "internal";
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

void bind_cancel(nb::module_& module) {
  nb::class_<Cancel>(module, "Cancel")
      .def(nb::init<>())
      .def("cancel", [](Cancel& self) { self.source.request_stop(); })
      .def_prop_ro("cancelled", [](const Cancel& self) { return self.source.stop_requested(); });
}

}  // namespace
}  // namespace octavo::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  namespace python = octavo::python;
  nanobind::set_leak_warnings(false);  // A program may well exit with an engine still alive.
  module.attr("__version__") = OCTAVO_VERSION;
  python::bind_errors(module);
  python::bind_cancel(module);
  python::bind_results(module);
  python::bind_tokenizer(module);
  python::bind_sequence(module);
  python::bind_generator(module);
  python::bind_conversation(module);
  python::bind_engine(module);
}
