// Files with one JSON object on each line.
#include <algorithm>

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>

#include "input/format.h"
#include "input/json_values.h"
#include "input/text_values.h"

namespace keylake::cli {
namespace {

constexpr size_t kReadBytes = 1 << 20;
constexpr size_t kMaxLineBytes = 256 << 20;

struct Objects {
  std::vector<JsonValue> values;
  std::vector<int64_t> line_numbers;
};

class ObjectReader {
 public:
  explicit ObjectReader(std::shared_ptr<arrow::io::InputStream> stream)
      : stream_(std::move(stream)) {}

  // Empty at the end.
  Objects next() {
    Objects objects;
    while (objects.values.empty() && !ended_) {
      const auto block = ok(stream_->Read(kReadBytes));
      ended_ = block->size() == 0;
      size_t searched = pending_.size();
      pending_ += ended_ ? "\n" : std::string_view(*block);
      size_t start = lines_ == 0 && pending_.starts_with("\xef\xbb\xbf") ? 3 : 0;
      for (size_t end = 0; (end = pending_.find('\n', searched)) != std::string::npos;) {
        parse_line(std::string_view(pending_).substr(start, end - start), objects);
        searched = start = end + 1;
      }
      pending_.erase(0, start);
      if (pending_.size() > kMaxLineBytes) refuse("line {} is longer than 256 MB", lines_ + 1);
    }
    return objects;
  }

 private:
  void parse_line(std::string_view line, Objects& objects) try {
    ++lines_;
    if (line.find_first_not_of(" \t\r") == std::string_view::npos) return;
    objects.line_numbers.push_back(lines_);
    if (objects.values.emplace_back(parse_json(line)).kind != JsonValue::Kind::kObject) {
      refuse("it is not an object");
    }
  } catch (const InvalidArgument& error) {
    error.rethrow_in(fmt::format("line {}", lines_));
  }

  std::shared_ptr<arrow::io::InputStream> stream_;
  std::string pending_;
  int64_t lines_ = 0;
  bool ended_ = false;
};

void see(const JsonValue& value, Shape& shape) {
  switch (value.kind) {
    case JsonValue::Kind::kNull:
      return;
    case JsonValue::Kind::kWord:
      return shape.see_word(value.text);
    case JsonValue::Kind::kString:
      return shape.see_string(value.text);
    case JsonValue::Kind::kList:
      shape.see_list();
      for (const JsonValue& item : value.children) see(item, shape.item());
      return;
    case JsonValue::Kind::kObject:
      shape.see_object();
      for (const JsonValue& member : value.children) see(member, shape.member(member.name));
  }
}

class JsonLinesFile final : public RowFile {
 public:
  JsonLinesFile(Bytes bytes, Incomplete incomplete)
      : bytes_(std::move(bytes)), incomplete_(std::move(incomplete)) {}

  void survey(Shape& columns, const arrow::Schema& known) const override {
    ObjectReader reader(bytes_.stream());
    for (Objects some = reader.next(); !some.values.empty(); some = reader.next()) {
      for (const JsonValue& object : some.values) {
        for (const JsonValue& member : object.children) {
          Shape& column = columns.member(member.name);
          if (!find_field(known.fields(), member.name)) see(member, column);
        }
      }
    }
  }

  Batches read(const Schema& schema) const override {
    return [reader = ObjectReader(bytes_.stream()), schema,
            incomplete = incomplete_]() mutable -> Batch {
      const Objects some = reader.next();
      if (some.values.empty()) return nullptr;
      JsonValues objects;
      for (const JsonValue& object : some.values) {
        if (std::ssize(object.children) < schema->num_fields()) incomplete(objects.size());
        objects.push_back(&object);
      }
      try {
        const Array rows = json_array(objects, arrow::struct_(schema->fields()));
        return arrow::RecordBatch::Make(schema, rows->length(),
                                        static_cast<const arrow::StructArray&>(*rows).fields());
      } catch (const BadValue& bad) {
        refuse("line {}: {}", some.line_numbers[bad.index], bad.complaint);
      }
    };
  }

 private:
  Bytes bytes_;
  Incomplete incomplete_;
};

}  // namespace

std::unique_ptr<RowFile> json_lines_file(Bytes bytes, Incomplete incomplete) {
  return std::make_unique<JsonLinesFile>(std::move(bytes), std::move(incomplete));
}

}  // namespace keylake::cli
