// Makes a keyed table in the folder given, and upserts into it.
#include <keylake/keylake.h>

#include <iostream>

#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

namespace {

std::shared_ptr<arrow::RecordBatch> orders(const char* json) {
  const auto row = arrow::struct_({{"id", arrow::int64()}, {"status", arrow::utf8()}});
  return *arrow::RecordBatch::FromStructArray(*arrow::json::ArrayFromJSONString(row, json));
}

}  // namespace

int main(int count, char** words) try {
  const auto first = orders(R"([[1, "new"], [2, "new"]])");
  const auto table = keylake::Table::create(count > 1 ? words[1] : "orders", *first->schema(),
                                            {.primary_key = {"id"}});
  table.write(keylake::Insert{first});
  const keylake::Receipt receipt =
      table.write(keylake::Upsert{orders(R"([[2, "paid"], [3, "new"]])")});
  std::cout << "inserted " << receipt.inserted << ", updated " << receipt.updated << ", "
            << table.count() << " rows\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
