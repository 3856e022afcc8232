// A random (version 4) UUID.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace keylake {

class Uuid {
 public:
  static Uuid from_random(uint64_t high, uint64_t low);
  // Throws Corrupt unless there are 16 bytes.
  static Uuid from_bytes(std::string_view bytes);

  std::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }
  // The usual 36 characters.
  std::string text() const;

 private:
  std::array<char, 16> bytes_{};
};

}  // namespace keylake
