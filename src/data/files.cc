#include "data/files.h"

#include <algorithm>

#include <arrow/array/util.h>
#include <arrow/scalar.h>
#include <arrow/table.h>
#include <parquet/exception.h>

#include "base/fail.h"
#include "data/cast.h"
#include "data/parquet_footer.h"
#include "data/parquet_reader.h"
#include "data/partition.h"
#include "data/tables.h"
#include "data/types.h"
#include "delta/deletion_vector.h"
#include "delta/paths.h"
#include "delta/stats.h"
#include "index/index_reader.h"

namespace keylake {
namespace {

enum class Fact : uint8_t { kFooter, kIndex, kKeys };

// The time and size tell apart two tables that had one folder and one file name in turn.
Digest cache_key(const File& file, Fact fact, uint64_t detail = 0) {
  const uint64_t incarnation = hash_word(hash_word(file.info.modification_time) ^ file.info.size);
  return {.high = (file.id.high ^ incarnation) + static_cast<uint64_t>(fact),
          .low = file.id.low ^ detail};
}

// Runs `read`, and names the file in whatever it finds wrong.
template <class Read>
auto naming(const File& file, const Read& read) try {
  return read();
} catch (const Corrupt& error) {
  error.rethrow_in(fmt::format("the file {} is damaged", file.info.path));
} catch (const InvalidArgument& error) {
  fail<Corrupt>("the file {} does not fit the table: {}", file.info.path, error.what());
} catch (const parquet::ParquetException& error) {
  fail<Corrupt>("the file {} is damaged: {}", file.info.path, error.what());
} catch (const NotFound& error) {
  fail<Expired>("{}; if it was vacuumed, read a newer version", error.what());
}

// A column that is not in the file: its partition value, or else null.
ColumnPtr constant_column(const File& file, const arrow::Field& field, int64_t count) {
  const std::string* text = find_partition_value(file.info, field.name());
  return std::make_shared<arrow::ChunkedArray>(
      text == nullptr || text->empty()
          ? must(arrow::MakeArrayOfNull(field.type(), count))
          : must(arrow::MakeArrayFromScalar(*parse_partition_value(*text, field.type()), count)));
}

}  // namespace

File Files::describe(delta::FileInfo info) const {
  File file{.id = file_id(info.path), .rows = 0, .info = std::move(info)};
  const auto rows = delta::parse_row_count(file.info.stats);
  file.rows = rows ? *rows : naming(file, [&] { return footer(file)->group_starts().back(); });
  if (file.rows >= std::numeric_limits<Position>::max()) {
    fail<Unsupported>("the file {} has 2^32 rows or more", file.info.path);
  }
  return file;
}

Mask Files::mask_of(const File& file, const delta::VectorDescriptor& vector) const {
  if (static_cast<uint64_t>(vector.cardinality) > file.rows) {
    fail<Corrupt>("the deletion vector of {} has more rows than the file", file.info.path);
  }
  const auto read = [store = store_, vector, rows = file.rows, path = file.info.path] {
    try {
      std::string stored;
      if (const auto place = delta::locate_vector(vector)) {
        stored.resize(place->length);
        store->read(delta::object_name(place->path), {{{.offset = place->offset, .into = stored}}});
      }
      return delta::decode_vector(vector, stored, rows);
    } catch (const Corrupt& error) {
      error.rethrow_in(fmt::format("the deletion vector of {} is damaged", path));
    } catch (const NotFound& error) {
      fail<Expired>("{}; if it was vacuumed, read a newer version", error.what());
    }
  };
  return {read, vector};
}

ReadRanges Files::reader(const File& file) const {
  return [this, &file](std::span<const RangeRead> ranges) {
    store_->read(delta::object_name(file.info.path), ranges);
  };
}

std::shared_ptr<const ParquetFooter> Files::footer(const File& file) const {
  return cache_->get<ParquetFooter>(cache_key(file, Fact::kFooter), [&] {
    return std::make_shared<ParquetFooter>(file.info, reader(file));
  });
}

Rows Files::pieces(const FileRows& rows) const {
  if (rows.positions.empty()) return {};
  if (rows.file->draft) return {rows};
  return naming(*rows.file, [&] {
    const auto held = footer(*rows.file);
    const std::vector<uint64_t>& starts = held->group_starts();
    if (starts.back() != rows.file->rows) throw Corrupt("it has not as many rows as the log says");
    Rows pieces;
    for (size_t group = 0; group + 1 < starts.size(); ++group) {
      RowSet some = rows.positions & RowSet::range(starts[group], starts[group + 1]);
      if (!some.empty()) pieces.push_back({rows.file, std::move(some)});
    }
    return pieces;
  });
}

TablePtr Files::read(const FileRows& rows, const delta::Schema& columns) const {
  const Rows all = pieces(rows);
  std::vector<TablePtr> parts(all.size());
  runtime_->parallel(all.size(), [&](size_t i) {
    parts[i] = naming(*rows.file, [&] { return read_piece(all[i], columns); });
  });
  return parts.size() == 1 ? parts.front() : concatenate(stored_schema(columns), parts);
}

TablePtr Files::read_piece(const FileRows& piece, const delta::Schema& columns) const {
  const File& file = *piece.file;
  std::vector<ColumnPtr> values(columns.size());
  if (file.draft) {
    for (size_t i = 0; i < columns.size(); ++i) {
      const ColumnPtr all = find_column(*file.draft->rows(), columns[i].name);
      if (all) values[i] = keep(all, piece.positions);
    }
  } else {
    const auto held = footer(file);
    std::vector<int> fields;
    std::vector<size_t> places;
    for (size_t i = 0; i < columns.size(); ++i) {
      const int field = held->find_field(columns[i].name);
      if (field < 0 || find_partition_value(file.info, columns[i].name) != nullptr) continue;
      fields.push_back(field);
      places.push_back(i);
    }
    const auto& starts = held->group_starts();
    const auto group = static_cast<int>(std::ranges::upper_bound(starts, piece.positions.nth(0)) -
                                        starts.begin() - 1);
    const auto found = read_row_group(*held, group, piece.positions, fields, reader(file));
    for (size_t i = 0; i < found.size(); ++i) values[places[i]] = found[i];
  }
  const SchemaPtr schema = stored_schema(columns);
  const auto count = static_cast<int64_t>(piece.positions.size());
  for (int i = 0; i < schema->num_fields(); ++i) {
    values[i] = values[i] ? cast_exactly(values[i], schema->field(i)->type(), Origin::kFile)
                          : constant_column(file, *schema->field(i), count);
  }
  return arrow::Table::Make(schema, std::move(values), count);
}

std::vector<Match> Files::find(const FilePtr& file, const Key& key,
                               const SortedKeys& probes) const {
  const auto tag = file->info.tags.find(key.tag());
  if (tag != file->info.tags.end()) try {
      const auto index =
          cache_->get<IndexReader>(cache_key(*file, Fact::kIndex, key.signature_hash()), [&] {
            const auto place = IndexPlace::parse(tag->second);
            const auto size = static_cast<uint64_t>(file->info.size);
            if (!place || place->offset > size || place->length > size - place->offset) {
              throw Corrupt("it lies outside its file");
            }
            return std::make_shared<IndexReader>(*place, key.signature(), file->rows,
                                                 reader(*file));
          });
      return index->find(probes, reader(*file));
    } catch (const Unavailable&) {
      throw;
    } catch (const Error&) {
      // An index only saves work: the key columns give the same answer, or say what is wrong.
      return keys(file, key)->find(probes);
    }
  return keys(file, key)->find(probes);
}

SortedKeysPtr Files::keys(const FilePtr& file, const Key& key) const {
  const auto sort = [&] {
    return std::make_shared<const SortedKeys>(
        key.encode(*read({file, file->all_rows()}, key.indexed_columns())));
  };
  if (file->draft) return file->draft->keys(key, sort);
  return cache_->get<SortedKeys>(cache_key(*file, Fact::kKeys, key.signature_hash()), sort);
}

}  // namespace keylake
