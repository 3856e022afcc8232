#include "index/packing.h"

#include <algorithm>
#include <bit>

#include "index/sort.h"

namespace keylake {

void pack_numbers(std::span<const uint64_t> numbers, std::string& out) {
  uint64_t least = numbers.empty() ? 0 : numbers.front();
  uint64_t greatest = least;
  for (const uint64_t number : numbers) {
    least = std::min(least, number);
    greatest = std::max(greatest, number);
  }
  const size_t width = std::bit_width(greatest - least);
  put_varint(out, least);
  put(out, static_cast<uint8_t>(width));

  const size_t start = out.size();
  const size_t length = (numbers.size() * width + 7) / 8;
  out.resize(start + length + sizeof(uint64_t));
  char* next = out.data() + start;
  uint64_t pending = 0;
  size_t pending_bits = 0;
  for (const uint64_t number : numbers) {
    const uint64_t excess = number - least;
    pending |= excess << pending_bits;
    pending_bits += width;
    if (pending_bits < 64) continue;
    std::memcpy(next, &pending, sizeof pending);
    next += sizeof pending;
    pending_bits -= 64;
    pending = pending_bits == 0 ? 0 : excess >> (width - pending_bits);
  }
  std::memcpy(next, &pending, sizeof pending);
  out.resize(start + length);
}

PackedNumbers::PackedNumbers(ByteReader& in, size_t count)
    : base_(in.varint()), width_(in.get<uint8_t>()) {
  if (width_ > 64) throw Corrupt("packed numbers are too wide");
  mask_ = width_ == 64 ? UINT64_MAX : (uint64_t{1} << width_) - 1;
  bits_ = in.take((count * width_ + 7) / 8);
}

void pack_keys(std::span<const Word> words, std::string& out) {
  put(out, words.front());
  std::vector<uint64_t> steps(words.size() - 1);
  for (size_t i = 0; i < steps.size(); ++i) steps[i] = words[i + 1] - words[i];
  pack_numbers(steps, out);
}

void pack_keys(std::span<const Text> texts, std::string& out) {
  const size_t start = out.size();
  size_t room = 0;
  for (const Text text : texts) room += 2 * kMaxVarintBytes + text.size();
  out.resize(start + room);
  char* next = out.data() + start;
  Text previous;
  for (const Text text : texts) {
    const size_t shared = shared_prefix_length(previous, text);
    next = write_varint(write_varint(next, shared), text.size() - shared);
    next = std::ranges::copy(text.substr(shared), next).out;
    previous = text;
  }
  out.resize(next - out.data());
}

}  // namespace keylake
