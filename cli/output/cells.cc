#include "output/cells.h"

#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <fmt/format.h>

namespace keylake::cli {
namespace {

using Id = arrow::Type;
using Cells = std::vector<std::optional<std::string>>;

Array storage_of(const Array& values) {
  return values->type_id() == Id::EXTENSION ? static_cast<arrow::ExtensionArray&>(*values).storage()
                                            : values;
}

Cells cells_of(const arrow::Array& texts) {
  Cells cells;
  cells.reserve(texts.length());
  for (const auto text : static_cast<const arrow::BinaryArray&>(texts)) cells.emplace_back(text);
  return cells;
}

Cells cast_cells(const arrow::Array& values) {
  return cells_of(*ok(arrow::compute::Cast(values, arrow::utf8())));
}

// ISO 8601. The zone is added here, because Arrow would need a database of zones even for UTC.
Cells timestamp_cells(const arrow::Array& values) {
  const auto& type = static_cast<const arrow::TimestampType&>(*values.type());
  Cells cells = cast_cells(*ok(values.View(arrow::timestamp(type.unit()))));
  for (auto& cell : cells) {
    if (!cell) continue;
    (*cell)[cell->find(' ')] = 'T';
    if (cell->ends_with(".000000")) cell->resize(cell->find('.'));
    if (!type.timezone().empty()) *cell += 'Z';
  }
  return cells;
}

Cells binary_cells(const arrow::Array& values) {
  Cells cells = cells_of(values);
  for (auto& cell : cells) {
    if (cell)
      cell = fmt::format("{:02x}", fmt::join(std::vector<uint8_t>(cell->begin(), cell->end()), ""));
  }
  return cells;
}

// For each list, its items joined between two brackets.
template <class Lists>
std::vector<std::string> join_items(const Lists& lists, const std::vector<std::string>& items,
                                    char open, char close) {
  std::vector<std::string> cells;
  auto next = items.begin();
  for (int64_t i = 0; i < lists.length(); ++i) {
    const auto first = std::exchange(next, next + (lists.IsNull(i) ? 0 : lists.value_length(i)));
    cells.push_back(fmt::format("{}{}{}", open, fmt::join(first, next, ","), close));
  }
  return cells;
}

template <class Lists>
std::vector<std::string> list_cells(const arrow::Array& values) {
  const auto& lists = static_cast<const Lists&>(values);
  return join_items(lists, json_cells(ok(lists.Flatten())), '[', ']');
}

std::vector<std::string> map_cells(const arrow::MapArray& maps) {
  const auto pairs = std::static_pointer_cast<arrow::StructArray>(ok(maps.Flatten()));
  const Cells keys = plain_cells(pairs->field(0));
  std::vector<std::string> members = json_cells(pairs->field(1));
  for (size_t i = 0; i < members.size(); ++i) {
    members[i].insert(0, json_string(keys[i].value_or("")) + ":");
  }
  return join_items(maps, members, '{', '}');
}

std::vector<std::string> struct_cells(const arrow::StructArray& structs) {
  std::vector<std::string> cells(structs.length(), "{");
  for (int field = 0; field < structs.num_fields(); ++field) {
    const std::string name =
        (field > 0 ? "," : "") + json_string(structs.type()->field(field)->name());
    const std::vector<std::string> members = json_cells(structs.field(field));
    for (size_t i = 0; i < cells.size(); ++i) cells[i] += name + ":" + members[i];
  }
  for (std::string& cell : cells) cell += '}';
  return cells;
}

std::vector<std::string> nested_cells(const arrow::Array& values) {
  switch (values.type_id()) {
    case Id::STRUCT:
      return struct_cells(static_cast<const arrow::StructArray&>(values));
    case Id::MAP:
      return map_cells(static_cast<const arrow::MapArray&>(values));
    case Id::FIXED_SIZE_LIST:
      return list_cells<arrow::FixedSizeListArray>(values);
    default:
      return list_cells<arrow::ListArray>(values);
  }
}

}  // namespace

Cells plain_cells(const Array& values) {
  const Array plain = storage_of(values);
  if (plain->type_id() == Id::TIMESTAMP) return timestamp_cells(*plain);
  if (plain->type_id() == Id::BINARY) return binary_cells(*plain);
  if (!arrow::is_nested(plain->type_id())) return cast_cells(*plain);
  Cells cells;
  for (int64_t i = 0; std::string & cell : nested_cells(*plain)) {
    cells.push_back(plain->IsNull(i++) ? std::nullopt : std::optional(std::move(cell)));
  }
  return cells;
}

std::vector<std::string> json_cells(const Array& values) {
  const Id::type id = storage_of(values)->type_id();
  const bool bare =
      id == Id::BOOL || arrow::is_numeric(id) || arrow::is_decimal(id) || arrow::is_nested(id);
  std::vector<std::string> cells;
  for (auto& cell : plain_cells(values)) {
    if (!cell) {
      cells.emplace_back("null");
    } else {
      const bool is_word = arrow::is_floating(id) && cell->find('n') != std::string::npos;
      cells.push_back(bare && !is_word ? std::move(*cell) : json_string(*cell));
    }
  }
  return cells;
}

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char byte : text) {
    if (byte == '"' || byte == '\\') json += '\\';
    static_cast<uint8_t>(byte) < ' ' ? json += fmt::format("\\u{:04x}", int{byte}) : json += byte;
  }
  return json + '"';
}

}  // namespace keylake::cli
