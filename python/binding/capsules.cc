#include "capsules.h"

#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include "gil.h"
#include "keylake/error.h"

namespace keylake::python {
namespace {

void must(const arrow::Status& status) {
  if (!status.ok()) throw InvalidArgument("the data is not valid Arrow: " + status.message());
}

template <class T>
T must(arrow::Result<T> result) {
  must(result.status());
  return std::move(result).ValueUnsafe();
}

template <class Struct>
Struct* content(nb::handle capsule, const char* name) {
  void* pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) throw nb::python_error();
  return static_cast<Struct*>(pointer);
}

// A new capsule, whose struct `fill` exports into.
template <class Struct, class Fill>
nb::capsule capsule_of(const char* name, const Fill& fill) {
  nb::capsule capsule(new Struct{}, name, [](void* pointer) noexcept {
    const std::unique_ptr<Struct> owned(static_cast<Struct*>(pointer));
    if (owned->release != nullptr) owned->release(owned.get());
  });
  must(fill(content<Struct>(capsule, name)));
  return capsule;
}

nb::capsule schema_capsule(const arrow::Schema& schema) {
  return capsule_of<ArrowSchema>("arrow_schema",
                                 [&](auto* out) { return arrow::ExportSchema(schema, out); });
}

nb::object pyarrow(const char* name) { return nb::module_::import_("pyarrow").attr(name); }

// Null at the end.
std::shared_ptr<arrow::RecordBatch> next_batch(nb::handle batches) {
  const nb::object next = next_of(batches);
  if (!next.is_valid()) return nullptr;
  const nb::object capsules = call_python(next.attr("__arrow_c_array__"));
  return must(arrow::ImportRecordBatch(content<ArrowArray>(capsules[1], "arrow_array"),
                                       content<ArrowSchema>(capsules[0], "arrow_schema")));
}

// A pyarrow reader may run the user's generator. Calling it through Python lets that code's own
// exceptions, KeyboardInterrupt among them, reach the caller as they are.
class PythonBatches final : public arrow::RecordBatchReader {
 public:
  explicit PythonBatches(nb::handle reader)
      : schema_(import_schema(reader.attr("schema"))), batches_(nb::iter(reader)) {}
  PythonBatches(const PythonBatches&) = delete;
  PythonBatches& operator=(const PythonBatches&) = delete;

  ~PythonBatches() override {
    const WithGil held;
    batches_.reset();
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    const WithGil held;
    *batch = next_batch(batches_);
    return arrow::Status::OK();
  }

 private:
  std::shared_ptr<arrow::Schema> schema_;
  nb::object batches_;
};

}  // namespace

Data import_data(nb::handle rows) {
  if (nb::isinstance(rows, pyarrow("RecordBatchReader"))) {
    return {std::make_shared<PythonBatches>(rows)};
  }
  if (nb::isinstance(rows, pyarrow("Table"))) {
    const nb::object listed = nb::iter(call_python(rows.attr("to_batches")));
    arrow::RecordBatchVector batches;
    while (auto batch = next_batch(listed)) batches.push_back(std::move(batch));
    const auto schema =
        batches.empty() ? import_schema(rows.attr("schema")) : batches.front()->schema();
    return must(arrow::Table::FromRecordBatches(schema, batches));
  }
  const nb::object capsule = call_python(rows.attr("__arrow_c_stream__"));
  return must(
      arrow::ImportRecordBatchReader(content<ArrowArrayStream>(capsule, "arrow_array_stream")));
}

Parameters import_parameters(nb::handle row) {
  return row.is_none() ? nullptr : must(import_data(row).stream()->Next());
}

std::shared_ptr<arrow::Schema> import_schema(nb::handle schema) {
  const nb::object capsule = call_python(schema.attr("__arrow_c_schema__"));
  return must(arrow::ImportSchema(content<ArrowSchema>(capsule, "arrow_schema")));
}

nb::object to_python(const std::shared_ptr<arrow::Schema>& schema) {
  return call_python(pyarrow("Schema").attr("_import_from_c_capsule"), {schema_capsule(*schema)});
}

nb::object to_python(const std::shared_ptr<arrow::RecordBatch>& batch) {
  if (!batch) return nb::none();
  const nb::capsule array = capsule_of<ArrowArray>(
      "arrow_array", [&](auto* out) { return arrow::ExportRecordBatch(*batch, out); });
  return call_python(pyarrow("RecordBatch").attr("_import_from_c_capsule"),
                     {schema_capsule(*batch->schema()), array});
}

nb::object to_python(const std::shared_ptr<arrow::Table>& table) {
  nb::list batches;
  for (const auto& batch : arrow::TableBatchReader(*table)) batches.append(to_python(must(batch)));
  return call_python(pyarrow("Table").attr("from_batches"), {batches, to_python(table->schema())});
}

}  // namespace keylake::python
