// Staged parts, and the calls that commit files.
#include <algorithm>

#include "records.h"
#include "signals.h"

namespace keylake::python {

void bind_staging(nb::module_& module, nb::class_<Table, Reader>& table) {
  using Mode = CommitOptions::Mode;
  nb::enum_<Mode>(module, "Mode")
      .value("INSERT", Mode::kInsert)
      .value("UPSERT", Mode::kUpsert)
      .value("OVERWRITE", Mode::kOverwrite);
  nb::class_<CommitOptions>(module, "CommitOptions")
      .def(
          "__init__",
          [](CommitOptions* self, Mode mode, bool last, std::optional<int64_t> read_version) {
            new (self)
                CommitOptions{mode, last ? OnDuplicate::kLast : OnDuplicate::kError, read_version};
          },
          nb::arg("mode"), nb::arg("last"), nb::arg("read_version").none());
  nb::class_<Staged>(module, "Staged")
      .def("__init__",
           [](Staged* self, const nb::bytes& bytes) { new (self) Staged(text_of(bytes)); })
      .def("to_bytes",
           [](const Staged& self) { return nb::bytes(self.bytes().data(), self.bytes().size()); })
      .def("id", &Staged::id)
      .def("rows", &Staged::rows)
      .def("base_version", &Staged::base_version);

  table
      .def("stage",
           [](const Table& self, nb::handle rows, const WriteOptions& given) {
             return Signals::during(given,
                                    [&, data = import_data(rows)](const WriteOptions& options) {
                                      return self.stage(data, options);
                                    });
           })
      .def("commit",
           [](const Table& self, const std::vector<Staged>& parts, const CommitOptions& commit,
              const WriteOptions& given) {
             return fields_of(Signals::during(given, [&](const WriteOptions& options) {
               return self.commit(parts, commit, options);
             }));
           })
      .def("add_files", [](const Table& self, const std::vector<nb::bytes>& files,
                           const CommitOptions& commit, const WriteOptions& given) {
        std::vector<std::string> paths(files.size());
        std::ranges::transform(files, paths.begin(), text_of);
        return fields_of(Signals::during(given, [&](const WriteOptions& options) {
          return self.add_files(paths, commit, options);
        }));
      });
}

}  // namespace keylake::python
