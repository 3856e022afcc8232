#include "records.h"

NB_MODULE(_core, module) {
  using namespace keylake::python;
  // Daemon threads may still hold tables when the interpreter exits.
  nb::set_leak_warnings(false);
  module.def("version", [] { return std::string(keylake::kVersion); });
  nb::class_<keylake::Trace>(module, "Trace")
      .def("__init__", [](keylake::Trace* self, const nb::bytes& path) {
        new (self) keylake::Trace(text_of(path));
      });
  wait_for_calls_at_exit();
  translate_errors();
  bind_statements(module);
  bind_reader(module);
  bind_table(module);
  bind_view(module);
}
