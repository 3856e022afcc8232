// Arrow values to and from Python. They cross only through the Arrow C interface, because our copy
// of Arrow and the user's pyarrow may be of different versions.
//
// Tables cross as batches: pyarrow aborts if a daemon thread drops one of its readers during exit.
#pragma once

#include <memory>

#include <arrow/type_fwd.h>
#include <nanobind/nanobind.h>

#include "keylake/data.h"

namespace keylake::python {

namespace nb = nanobind;

// `rows` has __arrow_c_stream__.
Data import_data(nb::handle rows);
// The same for one row, or None.
Parameters import_parameters(nb::handle row);
// `schema` has __arrow_c_schema__.
std::shared_ptr<arrow::Schema> import_schema(nb::handle schema);

// As pyarrow's classes of the same names.
nb::object to_python(const std::shared_ptr<arrow::Schema>& schema);
nb::object to_python(const std::shared_ptr<arrow::RecordBatch>& batch);
nb::object to_python(const std::shared_ptr<arrow::Table>& table);

}  // namespace keylake::python
