// A Parquet page's checksum leaves out its header, by which Arrow allocates and decodes. So headers
// are checked against the footer before Arrow believes them.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace parquet {
class ColumnChunkMetaData;
class PageReader;
}  // namespace parquet

namespace keylake {

// A data page that was fetched by the offset index.
struct ChosenPage {
  size_t number;  // Among its chunk's data pages.
  uint64_t rows;
};

// `pages` are a chunk's dictionary and `chosen` pages, or all of it if none is chosen. Throws
// Corrupt if a size is impossible, or, in a file of ours, if a header is not as it was written.
void check_page_headers(std::string_view pages, const parquet::ColumnChunkMetaData& chunk,
                        const std::vector<ChosenPage>& chosen, bool is_ours);

// The same pages of a file of ours. To read one throws unless its count of values is right, which
// the footer tells only of a whole chunk.
std::unique_ptr<parquet::PageReader> counting_values(std::unique_ptr<parquet::PageReader> pages,
                                                     std::vector<ChosenPage> chosen,
                                                     int max_repetition_level);

}  // namespace keylake
