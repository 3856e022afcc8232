#include "data/page_headers.h"

#include <algorithm>
#include <array>
#include <optional>

#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/metadata.h>

#include "base/bytes.h"

namespace keylake {
namespace {

// A struct in Thrift's compact protocol: the first of its 32-bit fields, by id.
using ThriftNumbers = std::array<std::optional<int32_t>, 5>;

struct PageHeader {
  enum Own : uint8_t { kType = 1, kPlainBytes, kStoredBytes, kChecksum };
  enum Inner : uint8_t { kValues = 1, kEncoding, kDefinitionEncoding, kRepetitionEncoding };

  ThriftNumbers own;
  // The struct for each type of page, which are the fields from 5 on.
  std::array<ThriftNumbers, parquet::PageType::DATA_PAGE_V2 + 1> by_type;
};

class HeaderParser {
 public:
  explicit HeaderParser(ByteReader& in) : in_(in) {}

  PageHeader run() && {
    read_struct(&header_.own, 0);
    return header_;
  }

 private:
  enum Type : uint8_t {
    kStop,
    kTrue,
    kFalse,
    kByte,
    kShort,
    kInteger,
    kLong,
    kDouble,
    kBinary,
    kStruct = 12
  };

  int32_t integer() {
    const auto zigzag = static_cast<uint32_t>(in_.varint());
    return static_cast<int32_t>((zigzag >> 1) ^ -(zigzag & 1));
  }

  void read_struct(ThriftNumbers* numbers, int depth) {
    constexpr int kMaxDepth = 8;
    constexpr uint16_t kFirstInner = 5;
    if (depth > kMaxDepth) throw Corrupt("a page's header is nested too deep");
    for (uint16_t id = 0;;) {
      const auto lead = in_.get<uint8_t>();
      const int type = lead & 0xf;
      if (type == kStop) return;
      id = lead >> 4 == 0 ? integer() : id + (lead >> 4);
      if (type == kStruct) {
        const size_t inner = id - size_t{kFirstInner};
        const bool is_inner = depth == 0 && inner < header_.by_type.size();
        read_struct(is_inner ? &header_.by_type[inner] : nullptr, depth + 1);
      } else if (type == kInteger && numbers != nullptr && id < numbers->size()) {
        (*numbers)[id] = integer();
      } else {
        skip(type);
      }
    }
  }

  // No version of Parquet has a list or a map in a page's header.
  void skip(int type) {
    if (type > kBinary) throw Corrupt("a page's header is malformed");
    if (type == kBinary) in_.sized();
    if (type == kByte || type == kDouble) in_.take(type == kByte ? 1 : sizeof(double));
    if (type >= kShort && type <= kLong) in_.varint();
  }

  ByteReader& in_;
  PageHeader header_{};
};

// Our writer uses a dictionary until it is full, and then plain values.
int32_t encoding_of_page(const parquet::ColumnChunkMetaData& chunk, size_t number) {
  for (const parquet::PageEncodingStats& some : chunk.encoding_stats()) {
    if (some.page_type == parquet::PageType::DATA_PAGE &&
        some.encoding == parquet::Encoding::RLE_DICTIONARY &&
        number < static_cast<size_t>(some.count)) {
      return some.encoding;
    }
  }
  return parquet::Encoding::PLAIN;
}

// How many of the levels at the start of a page go on with a row. Padding is zeros, which do not.
uint64_t count_repeats(std::string_view page, int max_level) {
  const size_t width = std::bit_width(static_cast<unsigned>(max_level));
  ByteReader whole(page);
  uint64_t repeats = 0;
  for (ByteReader in(whole.take(whole.get<uint32_t>())); !in.rest().empty();) {
    const auto lead = static_cast<uint32_t>(in.varint());
    if (lead % 2 == 0) {
      repeats += in.get<uint8_t>() != 0 ? lead / 2 : 0;
      continue;
    }
    for (uint32_t group = 0; group < lead / 2; ++group) {
      uint64_t levels = 0;
      in.take(width).copy(reinterpret_cast<char*>(&levels), sizeof levels);
      for (; levels != 0; levels >>= width) repeats += levels % (1U << width) != 0 ? 1 : 0;
    }
  }
  return repeats;
}

class CountingPages final : public parquet::PageReader {
 public:
  CountingPages(std::unique_ptr<PageReader> pages, std::vector<ChosenPage> chosen, int max_level)
      : pages_(std::move(pages)), chosen_(std::move(chosen)), max_level_(max_level) {}

  void set_max_page_header_size(uint32_t size) override { pages_->set_max_page_header_size(size); }

  std::shared_ptr<parquet::Page> NextPage() override {
    std::shared_ptr<parquet::Page> page = pages_->NextPage();
    if (!page || page->type() != parquet::PageType::DATA_PAGE) return page;
    const std::string_view bytes(*page->buffer());
    const uint64_t values = static_cast<const parquet::DataPage&>(*page).num_values();
    const uint64_t repeats = max_level_ > 0 ? count_repeats(bytes, max_level_) : 0;
    if (given_ == chosen_.size() || values != chosen_[given_++].rows + repeats)
      throw parquet::ParquetException("a page has not as many values as its header says");
    return page;
  }

 private:
  std::unique_ptr<PageReader> pages_;
  std::vector<ChosenPage> chosen_;
  int max_level_;
  size_t given_ = 0;
};

}  // namespace

void check_page_headers(std::string_view pages, const parquet::ColumnChunkMetaData& chunk,
                        const std::vector<ChosenPage>& chosen, bool is_ours) {
  using enum PageHeader::Own;
  using enum PageHeader::Inner;
  // Another writer's total may be wrong, and so little memory does no harm.
  const int64_t most_bytes = std::max<int64_t>(chunk.total_uncompressed_size(), 16 << 20);
  int64_t values = 0;
  size_t count = 0;
  // Arrow too stops at the last value, and some writers leave other bytes after it.
  for (ByteReader in(pages); !in.rest().empty() && values < chunk.num_values();) {
    const auto [own, by_type] = HeaderParser(in).run();
    in.take(own[kStoredBytes].value_or(-1));
    const int32_t plain_bytes = own[kPlainBytes].value_or(-1);
    const auto type = static_cast<size_t>(own[kType].value_or(-1));
    const ThriftNumbers inner = type < by_type.size() ? by_type[type] : ThriftNumbers();
    const int32_t page_values = inner[kValues].value_or(0);
    const bool is_dictionary = type == parquet::PageType::DICTIONARY_PAGE;
    if (plain_bytes < 0 || plain_bytes > most_bytes || page_values < 0 ||
        (is_dictionary && page_values > plain_bytes)) {
      throw Corrupt("a page has an impossible size");
    }
    if (is_ours && !own[kChecksum]) throw Corrupt("a page has lost its checksum");
    if (is_dictionary) continue;
    values += page_values;
    if (!is_ours) continue;
    const size_t number = count < chosen.size() ? chosen[count].number : count;
    ++count;
    if (type != parquet::PageType::DATA_PAGE ||
        inner[kEncoding] != encoding_of_page(chunk, number) ||
        inner[kDefinitionEncoding] != parquet::Encoding::RLE ||
        inner[kRepetitionEncoding] != parquet::Encoding::RLE) {
      throw Corrupt("a page is not encoded as its footer says");
    }
  }
  if (is_ours && (chosen.empty() ? values != chunk.num_values() : count != chosen.size()))
    throw Corrupt("its pages have not as many values as its footer says");
}

std::unique_ptr<parquet::PageReader> counting_values(std::unique_ptr<parquet::PageReader> pages,
                                                     std::vector<ChosenPage> chosen,
                                                     int max_repetition_level) {
  return std::make_unique<CountingPages>(std::move(pages), std::move(chosen), max_repetition_level);
}

}  // namespace keylake
