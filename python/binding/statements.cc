// Statements, and what every write takes.
#include <nanobind/stl/chrono.h>

#include "binding.h"

namespace keylake::python {

void bind_statements(nb::module_& module) {
  nb::class_<Cancel>(module, "Cancel", "Lets another thread stop a write: pass it as `cancel=`.")
      .def(nb::init<>())
      .def("cancel", &Cancel::cancel, "Stop the writes that were given this, and any that will be.")
      .def_prop_ro("cancelled", &Cancel::cancelled);

  nb::class_<WriteOptions>(module, "WriteOptions")
      .def(nb::init<>())
      .def_rw("timeout", &WriteOptions::timeout)
      .def_rw("cancel", &WriteOptions::cancel);

  nb::class_<Statement>(module, "Statement")
      .def_static("insert",
                  [](nb::handle data, bool ignore) -> Statement {
                    return Insert{import_data(data),
                                  ignore ? OnConflict::kIgnore : OnConflict::kError};
                  })
      .def_static("upsert",
                  [](nb::handle data, bool last) -> Statement {
                    return Upsert{import_data(data),
                                  last ? OnDuplicate::kLast : OnDuplicate::kError};
                  })
      .def_static("delete_keys",
                  [](nb::handle keys) -> Statement { return DeleteKeys{import_data(keys)}; });
}

}  // namespace keylake::python
