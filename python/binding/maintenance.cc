// The calls that look after a table.
#include <variant>

#include "records.h"
#include "signals.h"

namespace keylake::python {

void bind_maintenance(nb::module_& module, nb::class_<Table, Reader>& table) {
  module.def("wait_for_upkeep", wait_for_upkeep, nb::call_guard<WithoutGil>());
  table
      .def("dry_run",
           [](const Table& self, const Statement& statement, const WriteOptions& given) {
             return fields_of(Signals::during(given, [&](const WriteOptions& options) {
               return self.dry_run(statement, options);
             }));
           })
      .def("compact",
           [](const Table& self, bool purge, const WriteOptions& given) {
             return fields_of(Signals::during(
                 given, [&](const WriteOptions& options) { return self.compact(purge, options); }));
           })
      .def("checkpoint",
           [](const Table& self, const WriteOptions& given) {
             return Signals::during(
                 given, [&](const WriteOptions& options) { return self.checkpoint(options); });
           })
      .def(
          "vacuum",
          [](const Table& self, std::optional<int64_t> millis, bool enforce, bool dry_run,
             const WriteOptions& given) {
            const VacuumOptions vacuum{
                millis ? std::optional(std::chrono::milliseconds(*millis)) : std::nullopt, enforce,
                dry_run};
            nb::list paths;
            for (const std::string& path : Signals::during(given, [&](const WriteOptions& options) {
                   return self.vacuum(vacuum, options);
                 })) {
              paths.append(nb::steal(PyUnicode_DecodeFSDefault(path.c_str())));
            }
            return paths;
          },
          nb::arg("millis").none(), nb::arg("enforce"), nb::arg("dry_run"), nb::arg("options"))
      .def("verify", [](const Table& self, const WriteOptions& given) {
        Signals::during(given, [&](const WriteOptions& options) {
          self.verify(options);
          return std::monostate();
        });
      });
}

}  // namespace keylake::python
