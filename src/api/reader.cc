#include "keylake/reader.h"

#include <arrow/record_batch.h>
#include <arrow/table.h>

#include "api/handle.h"
#include "api/preparation.h"
#include "data/row_streams.h"
#include "data/tables.h"
#include "data/types.h"
#include "index/format.h"
#include "ops/metadata.h"
#include "read/duplicates.h"
#include "read/same_values.h"
#include "read/scan.h"

namespace keylake {
namespace {

using detail::View;
using Asked = Question::Kind;

// Rows that have only moved are the same. A read that named no columns saw whole rows, so a value
// in a column that is new counts too. With an empty list, only the number of rows was read.
void note_read(const View& view, Question question, const std::shared_ptr<Selection>& selection,
               Columns columns) {
  if (!view.on_read) return;
  view.on_read(std::move(question),
               [&files = view.engine->files, selection, seen = view.state.files,
                table = view.state.definition, columns = std::move(columns)](const State& state) {
                 if (!state.table().still_has(table->schema())) return false;
                 if (columns && columns->empty())
                   return selection->count(seen) == selection->count(state.files);
                 return same_values(files, selection->select(seen), selection->select(state.files),
                                    project(state.table().schema(), columns));
               });
}

std::shared_ptr<Selection> selection_for(const View& view, const std::optional<std::string>& where,
                                         const Parameters& params) {
  return rows_where(view.engine->files, view.state.table(), formula_of(where), {params, view.now},
                    Deadline());
}

Rows select(const View& view, const ReadOptions& options) {
  const auto selection = selection_for(view, options.where, options.params);
  Rows rows = selection->select(view.state.files);
  note_read(view, {Asked::kRows, options}, selection, options.columns);
  return rows;
}

FileDetails details_of(const LiveFile& live, const Definition& table) {
  const delta::FileInfo& info = live.file->info;
  FileDetails details{.path = percent_decode(info.path),
                      .size_bytes = info.size,
                      .physical_rows = static_cast<int64_t>(live.file->rows),
                      .live_rows = static_cast<int64_t>(live.live_count()),
                      .partition_values = {}};
  for (const auto& [name, text] : info.tags) {
    const auto place = name.starts_with(Key::kTagPrefix) ? IndexPlace::parse(text) : std::nullopt;
    if (place) details.index_bytes += static_cast<int64_t>(place->length);
  }
  for (const auto& [column, value] : info.partition_values) {
    const delta::Field* field = delta::find_stored_field(table.schema(), column);
    details.partition_values[field != nullptr ? field->name : column] =
        value.empty() ? std::nullopt : std::optional(value);
  }
  return details;
}

}  // namespace

template <class Read>
auto Reader::on_view(const Read& read) const {
  return detail::on_table(uri(), [&] {
    const View seen = view();
    const Deadline& deadline = seen.on_read ? seen.deadline : Deadline::current();
    const Deadline::Scope scope(deadline);
    return read(seen, seen.state.table());
  });
}

int64_t Reader::version() const {
  return on_view([](const View& view, const Definition&) { return view.version; });
}

template <class Kind, class Part>
auto Reader::on_definition(Kind kind, Part part) const {
  return on_view([&](const View& view, const Definition& table) {
    auto seen = part(table);
    if (view.on_read)
      view.on_read({kind},
                   [part, seen](const State& state) { return part(state.table()) == seen; });
    return seen;
  });
}

SchemaPtr Reader::schema() const {
  return shown_schema(on_definition(Asked::kSchema, std::mem_fn(&Definition::schema)));
}
Names Reader::primary_key() const {
  return on_definition(Asked::kPrimaryKey, std::mem_fn(&Definition::primary_key));
}
std::vector<Names> Reader::unique() const {
  return on_definition(Asked::kUnique, std::mem_fn(&Definition::unique));
}
Names Reader::partition_by() const {
  return on_definition(Asked::kPartitionBy, std::mem_fn(&Definition::partition_columns));
}

std::optional<std::string> Reader::sequence_by() const {
  return on_definition(Asked::kSequenceBy, std::mem_fn(&Definition::sequence_by));
}

StringMap Reader::properties() const {
  return on_definition(Asked::kProperties,
                       [](const Definition& table) { return table.metadata().configuration; });
}

MarkValues Reader::marks() const {
  return on_view([](const View& view, const Definition&) {
    if (view.on_read)
      view.on_read({Asked::kMarks}, [seen = view.state.marks](const State& state) {
        MarkValues changed = state.marks.since(seen);
        changed.erase(kVacuumMark);
        return changed.empty();
      });
    MarkValues marks = view.state.marks.all();
    std::erase_if(marks, [](const auto& mark) {
      return mark.second == kNoMark || mark.first == kVacuumMark;
    });
    return marks;
  });
}

std::vector<FileDetails> Reader::files() const {
  return on_view([](const View& view, const Definition& table) {
    std::vector<FileDetails> files;
    for (const LiveFile& live : view.state.files.in_order()) {
      if (!live.file->draft) files.push_back(details_of(live, table));
    }
    return files;
  });
}

TablePtr Reader::read(const ReadOptions& options) const {
  return on_view([&](const View& view, const Definition& table) {
    const delta::Schema columns = project(table.schema(), options.columns);
    const Rows rows = select(view, options);
    return show_rows(read_rows(view.engine->files, rows, columns), shown_schema(columns));
  });
}

std::unique_ptr<Scan> Reader::scan(const ReadOptions& options) const {
  return on_view([&](const View& view, const Definition& table) {
    const delta::Schema columns = project(table.schema(), options.columns);
    return detail::scan_of(view.engine, columns,
                           stream_rows(view.engine->files, select(view, options), columns));
  });
}

int64_t Reader::count(const std::optional<std::string>& where, const Parameters& params) const {
  return on_view([&](const View& view, const Definition&) {
    const auto selection = selection_for(view, where, params);
    const auto count = static_cast<int64_t>(selection->count(view.state.files));
    note_read(view, {Asked::kCount, {.where = where, .params = params}}, selection, Names());
    return count;
  });
}

TablePtr Reader::get(const Data& keys, const Columns& columns) const {
  return on_view([&](const View& view, const Definition& table) {
    const Files& files = view.engine->files;
    const Key key = primary_key_of(table, "get");
    const delta::Schema wanted = project(table.schema(), columns);
    std::vector<TablePtr> pieces;
    const auto keep = [&](TablePtr piece) {
      if (view.on_read) pieces.push_back(deep_copy(*piece));
      return piece;
    };
    const auto lookup = std::make_shared<KeyLookup>(
        files, key, transform(fit_input(keys.stream(), key.columns()), keep));
    const TablePtr asked =
        view.on_read ? concatenate(stored_schema(key.columns()), pieces) : nullptr;
    const Rows found = lookup->select(view.state.files);
    // Which keys were found is part of the answer, whichever columns were asked for.
    Columns seen = columns;
    for (const std::string& part : key.names()) {
      if (seen && !has_name(*seen, part)) seen->push_back(part);
    }
    note_read(view, {Asked::kGet, {columns}, asked}, lookup, std::move(seen));
    return show_rows(take(read_rows(files, found, wanted), order_of(lookup->askers(found))),
                     shown_schema(wanted));
  });
}

TablePtr Reader::duplicates(const Names& on) const {
  return on_view([&](const View& view, const Definition& table) {
    ops::require_key_types(table.metadata(), on);
    const auto repeated =
        std::make_shared<Duplicates>(view.engine->files, Key(select_columns(table.schema(), on)));
    delta::Schema columns = table.schema();
    std::ranges::copy(address_columns(), std::back_inserter(columns));
    const TablePtr rows =
        read_rows(view.engine->files, repeated->select(view.state.files), columns);
    note_read(view, {Asked::kDuplicates, {on}}, repeated, std::nullopt);
    return show_rows(take(rows, SortedKeys(repeated->key().encode(*rows)).keys().positions),
                     shown_schema(columns));
  });
}

void Question::ask(const Reader& reader) const {
  switch (kind) {
    case Kind::kRows:
      reader.scan(options);
      return;
    case Kind::kCount:
      reader.count(options.where, options.params);
      return;
    case Kind::kGet:
      reader.get(keys, options.columns);
      return;
    case Kind::kDuplicates:
      reader.duplicates(options.columns.value_or(Names()));
      return;
    case Kind::kSchema:
      reader.schema();
      return;
    case Kind::kPrimaryKey:
      reader.primary_key();
      return;
    case Kind::kUnique:
      reader.unique();
      return;
    case Kind::kPartitionBy:
      reader.partition_by();
      return;
    case Kind::kSequenceBy:
      reader.sequence_by();
      return;
    case Kind::kProperties:
      reader.properties();
      return;
    case Kind::kMarks:
      reader.marks();
      return;
  }
}

}  // namespace keylake
