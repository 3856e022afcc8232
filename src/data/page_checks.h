// Tests Parquet pages before Arrow believes them. A page's checksum leaves out its header, by which
// Arrow allocates and decodes, so headers are checked against the footer.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace parquet {
class ColumnChunkMetaData;
class ColumnDescriptor;
}  // namespace parquet

namespace keylake {

// A data page that was fetched by the offset index.
struct ChosenPage {
  size_t number;  // Among its chunk's data pages.
  std::optional<uint64_t> rows;
};

// `pages` are a chunk's dictionary and `chosen` pages, or all of it if none is chosen. Throws
// Corrupt if a checksum fails or a size is impossible, or, in a file of ours, if a header is not as
// it was written.
void check_pages(std::string_view pages, const parquet::ColumnChunkMetaData& chunk,
                 const parquet::ColumnDescriptor& column, const std::vector<ChosenPage>& chosen,
                 bool is_ours);

}  // namespace keylake
