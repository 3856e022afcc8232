#include "base/row_set.h"

#include <algorithm>
#include <new>

#include <roaring/roaring.h>

namespace keylake {
namespace {

roaring_bitmap_t* made(roaring_bitmap_t* bits) {
  if (bits == nullptr) throw std::bad_alloc();
  return bits;
}

}  // namespace

RowSet::RowSet(roaring_bitmap_s* owned)
    : bits_(made(owned), roaring_bitmap_free), size_(roaring_bitmap_get_cardinality(owned)) {
  if (size_ == 0) bits_.reset();
}

RowSet RowSet::of(std::span<const Position> positions) {
  if (positions.empty()) return {};
  roaring_bitmap_t* bits = made(roaring_bitmap_of_ptr(positions.size(), positions.data()));
  roaring_bitmap_run_optimize(bits);
  return RowSet(bits);
}

RowSet RowSet::range(uint64_t begin, uint64_t end) {
  return begin < end ? RowSet(roaring_bitmap_from_range(begin, end, 1)) : RowSet();
}

bool RowSet::contains(Position position) const {
  return !empty() && roaring_bitmap_contains(bits_.get(), position);
}

uint64_t RowSet::rank(uint64_t position) const {
  if (empty() || position == 0) return 0;
  return roaring_bitmap_rank(bits_.get(), static_cast<Position>(position - 1));
}

Position RowSet::nth(uint64_t rank) const {
  Position member = 0;
  roaring_bitmap_select(bits_.get(), static_cast<uint32_t>(rank), &member);
  return member;
}

std::vector<Position> RowSet::positions() const {
  std::vector<Position> members(size_);
  if (!empty()) roaring_bitmap_to_uint32_array(bits_.get(), members.data());
  return members;
}

RowSet RowSet::operator|(const RowSet& other) const {
  if (empty()) return other;
  if (other.empty()) return *this;
  return RowSet(roaring_bitmap_or(bits_.get(), other.bits_.get()));
}

RowSet RowSet::operator&(const RowSet& other) const {
  if (empty() || other.empty()) return {};
  return RowSet(roaring_bitmap_and(bits_.get(), other.bits_.get()));
}

RowSet RowSet::operator-(const RowSet& other) const {
  if (empty() || other.empty()) return *this;
  return RowSet(roaring_bitmap_andnot(bits_.get(), other.bits_.get()));
}

bool RowSet::operator==(const RowSet& other) const {
  if (size_ != other.size_) return false;
  return bits_ == other.bits_ || roaring_bitmap_equals(bits_.get(), other.bits_.get());
}

void RowSet::write(std::string& out) const {
  const std::shared_ptr<const roaring_bitmap_t> bits =
      empty() ? std::shared_ptr<const roaring_bitmap_t>(made(roaring_bitmap_create()),
                                                        roaring_bitmap_free)
              : bits_;
  const size_t start = out.size();
  out.resize(start + roaring_bitmap_portable_size_in_bytes(bits.get()));
  roaring_bitmap_portable_serialize(bits.get(), out.data() + start);
}

RowSet RowSet::read(ByteReader& in) {
  const size_t size = roaring_bitmap_portable_deserialize_size(in.rest().data(), in.rest().size());
  roaring_bitmap_t* bits =
      size == 0 ? nullptr : roaring_bitmap_portable_deserialize_safe(in.take(size).data(), size);
  if (bits == nullptr) throw Corrupt("a bitmap is malformed");
  return RowSet(bits);
}

}  // namespace keylake
