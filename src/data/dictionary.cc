#include "data/dictionary.h"

#include <cstring>
#include <span>
#include <string>
#include <vector>

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/chunked_array.h>
#include <arrow/util/bitmap_ops.h>

namespace keylake {
namespace {

// A text up to this long is copied as if it were just so long, which takes no branch on its length.
constexpr size_t kStrideBytes = 32;

class Speller {
 public:
  explicit Speller(const arrow::BinaryArray& dictionary) : type_(dictionary.type()) {
    for (const auto text : dictionary) {
      texts_.push_back({letters_.size(), text->size()});
      letters_ += *text;
    }
    letters_.append(kStrideBytes, '\0');
  }

  // As one array, unless the texts are too long for its offsets.
  void spell(const arrow::Int32Array& codes, arrow::ArrayVector& arrays) const {
    const int64_t count = codes.length();
    const std::shared_ptr<arrow::Buffer> offsets =
        must(arrow::AllocateBuffer((count + 1) * int64_t{sizeof(int32_t)}));
    auto* ends = offsets->mutable_data_as<int32_t>();
    uint64_t bytes = 0;
    *ends++ = 0;
    for_each_text(
        codes, [&](const Extent& text) { *ends++ = static_cast<int32_t>(bytes += text.length); });
    if (bytes > INT32_MAX) {
      for (const ArrayPtr& half : {codes.Slice(0, count / 2), codes.Slice(count / 2)})
        spell(static_cast<const arrow::Int32Array&>(*half), arrays);
      return;
    }
    const std::shared_ptr<arrow::Buffer> letters =
        must(arrow::AllocateBuffer(static_cast<int64_t>(bytes + kStrideBytes)));
    for_each_text(
        codes, [from = letters_.data(), to = letters->mutable_data()](const Extent& text) mutable {
          std::memcpy(to, from + text.start, kStrideBytes);
          if (text.length > kStrideBytes) std::memcpy(to, from + text.start, text.length);
          to += text.length;
        });
    const auto valid =
        codes.null_count() == 0
            ? nullptr
            : must(arrow::internal::CopyBitmap(arrow::default_memory_pool(),
                                               codes.null_bitmap_data(), codes.offset(), count));
    arrays.push_back(arrow::MakeArray(arrow::ArrayData::Make(
        type_, count, {valid, offsets, arrow::SliceBuffer(letters, 0, static_cast<int64_t>(bytes))},
        codes.null_count())));
  }

 private:
  struct Extent {
    size_t start = 0;
    size_t length = 0;
  };

  // A null is visited as an empty text.
  template <class Visit>
  void for_each_text(const arrow::Int32Array& codes, Visit visit) const {
    const bool has_nulls = codes.null_count() > 0;
    const std::span texts(texts_);
    const std::span numbers(codes.raw_values(), codes.length());
    for (size_t row = 0; row < numbers.size(); ++row) {
      const auto code = static_cast<uint32_t>(numbers[row]);
      if (has_nulls && codes.IsNull(static_cast<int64_t>(row))) {
        visit(Extent());
      } else if (code < texts.size()) {
        visit(Extent(texts[code]));
      } else {
        throw Corrupt("a page names a text that its dictionary lacks");
      }
    }
  }

  TypePtr type_;
  std::string letters_;
  std::vector<Extent> texts_;
};

}  // namespace

bool is_coded_text(const arrow::ChunkedArray& values) {
  if (values.type()->id() != arrow::Type::DICTIONARY || values.num_chunks() != 1) return false;
  const auto& coded = static_cast<const arrow::DictionaryArray&>(*values.chunk(0));
  return coded.indices()->type_id() == arrow::Type::INT32 &&
         arrow::is_binary_like(coded.dictionary()->type_id()) &&
         coded.dictionary()->null_count() == 0;
}

ColumnPtr spell_out(const arrow::ChunkedArray& codes, const arrow::Array& dictionary) {
  const Speller speller(static_cast<const arrow::BinaryArray&>(dictionary));
  arrow::ArrayVector arrays;
  for (const ArrayPtr& some : codes.chunks())
    speller.spell(static_cast<const arrow::Int32Array&>(*some), arrays);
  return std::make_shared<arrow::ChunkedArray>(std::move(arrays), dictionary.type());
}

}  // namespace keylake
