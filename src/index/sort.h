// Stable radix sorts that give the order of their input without moving it.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/raw_vector.h"

namespace keylake {

struct SortItem {
  uint64_t word;
  uint32_t index;  // In the input.
};

// Each item's word is the input's.
RawVector<SortItem> sort_words(std::span<const uint64_t> words);
// As unsigned bytes. The items' words mean nothing.
RawVector<SortItem> sort_texts(std::span<const std::string_view> texts);

size_t shared_prefix_length(std::string_view left, std::string_view right);

}  // namespace keylake
