#include "base/z85.h"

#include <array>
#include <cstdint>
#include <cstring>
#include <limits>

#include "keylake/error.h"

namespace keylake {
namespace {

constexpr std::string_view kDigits =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";

constexpr std::array<uint8_t, 256> kValues = [] {
  std::array<uint8_t, 256> values{};
  for (size_t letter = 0; letter < values.size(); ++letter) {
    values[letter] = static_cast<uint8_t>(kDigits.find(static_cast<char>(letter)));
  }
  return values;
}();

}  // namespace

std::string encode_z85(std::string_view bytes) {
  std::string text((bytes.size() + 3) / 4 * 5, '\0');
  for (size_t group = 0; group * 4 < bytes.size(); ++group) {
    uint32_t value = 0;
    bytes.copy(reinterpret_cast<char*>(&value), 4, group * 4);
    value = __builtin_bswap32(value);
    for (size_t digit = 5; digit-- > 0; value /= 85) text[group * 5 + digit] = kDigits[value % 85];
  }
  return text;
}

std::string decode_z85(std::string_view text) {
  if (text.size() % 5 != 0) throw Corrupt("its Z85 text has a wrong length");
  std::string bytes(text.size() / 5 * 4, '\0');
  for (char* next = bytes.data(); !text.empty(); text.remove_prefix(5), next += 4) {
    uint64_t value = 0;
    for (const char letter : text.substr(0, 5)) {
      const uint8_t digit = kValues[static_cast<uint8_t>(letter)];
      if (digit >= kDigits.size()) throw Corrupt("its Z85 text has a wrong character");
      value = value * 85 + digit;
    }
    if (value > std::numeric_limits<uint32_t>::max()) throw Corrupt("its Z85 text overflows");
    const uint32_t big_endian = __builtin_bswap32(static_cast<uint32_t>(value));
    std::memcpy(next, &big_endian, sizeof big_endian);
  }
  return bytes;
}

}  // namespace keylake
