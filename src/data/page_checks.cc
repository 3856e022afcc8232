#include "data/page_checks.h"

#include <algorithm>
#include <array>
#include <optional>

#include <parquet/metadata.h>
#include <parquet/schema.h>

#include "base/bytes.h"
#include "base/hash.h"

namespace keylake {
namespace {

// A struct in Thrift's compact protocol: the first of its 32-bit and boolean fields, by id.
using ThriftNumbers = std::array<std::optional<int32_t>, 8>;

// The ids of a header's fields, and of those of the struct for its type of page.
enum HeaderField : uint8_t { kType = 1, kPlainBytes, kStoredBytes, kChecksum };
enum PageField : uint8_t {
  kValues = 1,
  kFirstVersionEncoding,
  kEncoding = 4,
  kDefinitionBytes,
  kRepetitionBytes,
  kIsCompressed
};

struct PageHeader {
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
      const bool is_kept = numbers != nullptr && id < numbers->size();
      if (type == kStruct) {
        const size_t inner = id - size_t{kFirstInner};
        const bool is_inner = depth == 0 && inner < header_.by_type.size();
        read_struct(is_inner ? &header_.by_type[inner] : nullptr, depth + 1);
      } else if (is_kept && type == kInteger) {
        (*numbers)[id] = integer();
      } else if (is_kept && id == kIsCompressed && type <= kFalse) {
        (*numbers)[id] = type == kTrue ? 1 : 0;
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

// Our writer uses a dictionary until it is full, and then one other encoding.
std::optional<int32_t> encoding_of_page(const parquet::ColumnChunkMetaData& chunk, size_t number) {
  std::optional<int32_t> other;
  for (const auto& [page_type, encoding, count] : chunk.encoding_stats()) {
    if (page_type == parquet::PageType::DICTIONARY_PAGE || count == 0) continue;
    if (encoding != parquet::Encoding::RLE_DICTIONARY) {
      other = encoding;
    } else if (number < static_cast<size_t>(count)) {
      return encoding;
    }
  }
  return other;
}

[[noreturn]] void miscounted() {
  throw Corrupt("a page has not as many values as its header says");
}

// Throws unless the runs of levels take just `bytes` to give `count`. If `counts_nonzero`, tells
// how many are not 0, as those that pad a run are.
uint64_t check_levels(std::string_view bytes, int max_level, uint64_t count, bool counts_nonzero) {
  const size_t width = std::bit_width(static_cast<unsigned>(max_level));
  ByteReader in(bytes);
  uint64_t nonzero = 0;
  for (uint64_t seen = 0; width > 0 && seen < count;) {
    const auto lead = static_cast<uint32_t>(in.varint());
    const uint64_t length = lead / 2;
    if (lead % 2 == 0) {
      if (in.get<uint8_t>() != 0) nonzero += length;
      seen += length;
      continue;
    }
    seen += 8 * length;
    for (ByteReader groups(in.take(length * width)); counts_nonzero && !groups.rest().empty();) {
      uint64_t levels = 0;
      groups.take(width).copy(reinterpret_cast<char*>(&levels), sizeof levels);
      for (; levels != 0; levels >>= width) nonzero += levels % (1U << width) != 0 ? 1 : 0;
    }
  }
  if (!in.rest().empty()) miscounted();
  return nonzero;
}

// The page's checksum covers its levels, and they tell what its header must say.
void check_layout(const PageHeader& header, std::string_view body,
                  const parquet::ColumnDescriptor& column, std::optional<uint64_t> rows) {
  const ThriftNumbers& page = header.by_type[parquet::PageType::DATA_PAGE_V2];
  const uint64_t values = page[kValues].value_or(0);
  ByteReader in(body);
  const uint64_t repeats = check_levels(in.take(page[kRepetitionBytes].value_or(-1)),
                                        column.max_repetition_level(), values, true);
  check_levels(in.take(page[kDefinitionBytes].value_or(-1)), column.max_definition_level(), values,
               false);
  if (rows && values != *rows + repeats) miscounted();
  if (page[kIsCompressed] == 0 && header.own[kPlainBytes] != header.own[kStoredBytes])
    throw Corrupt("a page is not compressed as its header says");
}

}  // namespace

void check_pages(std::string_view pages, const parquet::ColumnChunkMetaData& chunk,
                 const parquet::ColumnDescriptor& column, const std::vector<ChosenPage>& chosen,
                 bool is_ours) {
  // Another writer's total may be wrong, and so little memory does no harm.
  const int64_t most_bytes = std::max<int64_t>(chunk.total_uncompressed_size(), 16 << 20);
  int64_t values = 0;
  size_t count = 0;
  // Arrow too stops at the last value, and some writers leave other bytes after it.
  for (ByteReader in(pages); !in.rest().empty() && values < chunk.num_values();) {
    const PageHeader header = HeaderParser(in).run();
    const std::string_view body = in.take(header.own[kStoredBytes].value_or(-1));
    const int32_t plain_bytes = header.own[kPlainBytes].value_or(-1);
    const auto type = static_cast<size_t>(header.own[kType].value_or(-1));
    const ThriftNumbers page =
        type < header.by_type.size() ? header.by_type[type] : ThriftNumbers();
    const int32_t page_values = page[kValues].value_or(0);
    const bool is_dictionary = type == parquet::PageType::DICTIONARY_PAGE;
    if (plain_bytes < 0 || plain_bytes > most_bytes || page_values < 0 ||
        (is_dictionary && page_values > plain_bytes)) {
      throw Corrupt("a page has an impossible size");
    }
    const std::optional<int32_t> checksum = header.own[kChecksum];
    if (is_ours && !checksum) throw Corrupt("a page has lost its checksum");
    // Arrow could test it, but takes several times as long.
    if (checksum && static_cast<uint32_t>(*checksum) != crc32_of(body))
      throw Corrupt("a page fails its checksum");
    if (is_dictionary) continue;
    values += page_values;
    if (!is_ours) continue;
    const ChosenPage which = count < chosen.size() ? chosen[count] : ChosenPage{count, {}};
    ++count;
    // A file that was written through an older Arrow may have the first.
    const bool is_second_version = type == parquet::PageType::DATA_PAGE_V2;
    if (page[is_second_version ? kEncoding : kFirstVersionEncoding] !=
        encoding_of_page(chunk, which.number)) {
      throw Corrupt("a page is not encoded as its footer says");
    }
    if (is_second_version) check_layout(header, body, column, which.rows);
  }
  if (is_ours && (chosen.empty() ? values != chunk.num_values() : count != chosen.size()))
    miscounted();
}

}  // namespace keylake
